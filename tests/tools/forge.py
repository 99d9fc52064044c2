"""Real servers for a repository's remotes, and a user's keys for them. They need `tests/tools/run`.

    with Forge(box) as forge:       # the workspace becomes a clone, with the remotes `origin` (ssh) and `web` (HTTPS)
        forge.sign_with_ssh()       # or sign_with_gpg()
        ...
        forge.subjects()            # of the commits that the servers have
"""
import contextlib
import ctypes
import os
import pwd
import socket
import subprocess
from pathlib import Path

from box import ORDINARY_ID, wait_until
from credentials import REAL, PrivateGit
from servers import LOOPBACK, make_certificate

TOOLS = Path(__file__).resolve().parents[2] / "build-tools"
USER = "tester"
CLONE_NEWNS = 0x20000


def give_account(box, stack):
    """ssh finds the home in the user database, so this process gets one of its own, which has USER."""
    with contextlib.suppress(KeyError):
        if pwd.getpwuid(box.uid or 0).pw_dir == str(box.home):
            return
    assert os.environ.get("CORDON_TOOLS_INSIDE") and ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
    users = box.write(box.root / "passwd", "".join(f"{name}:*:{id}:{id}::{box.home}:/bin/sh\n"
                                                   for name, id in (("root", 0), (USER, ORDINARY_ID))))
    subprocess.run(["mount", "--bind", users, "/etc/passwd"], check=True)
    stack.callback(subprocess.run, ["umount", "-l", "/etc/passwd"], check=True)


def make_key(box, path, kind="ed25519", passphrase=""):
    box.mkdir(path.parent)
    box.setup(f"ssh-keygen -q -t {kind} -N '{passphrase}' -f {path}")
    return path


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


class Sshd:
    """Lets the box's user in with `key`. Its host key is added to ~/.ssh/known_hosts."""

    def __init__(self, box, name, key, kind="ed25519"):
        program = next(TOOLS.glob("*/conda/bin/sshd"), None)
        assert program, "these tests need sshd; run scripts/install-toolchains"
        self.log, self.host_key = box.root / f"{name}.log", make_key(box, box.root / name / "host", kind)
        self.allowed = box.write(box.root / name / "allowed", key.with_suffix(".pub").read_text())
        with socket.create_server((LOOPBACK, 0)) as free:
            self.port = free.getsockname()[1]
        self.address = f"{LOOPBACK}:{self.port}"
        # As root it would need an account and a directory of its own.
        as_user = [] if box.uid else ["unshare", f"--map-user={ORDINARY_ID}", f"--map-group={ORDINARY_ID}"]
        box.start(*as_user, program, "-Df", "/dev/null", "-E", self.log, "-h", self.host_key,
                  f"-oListenAddress={self.address}",
                  f"-oAuthorizedKeysFile={self.allowed}", "-oStrictModes=no", "-oPidFile=none",
                  "-oPasswordAuthentication=no", "-oKbdInteractiveAuthentication=no", "-oPerSourcePenalties=no")
        known = box.home / ".ssh/known_hosts"
        box.write(known, (known.read_text() if known.exists() else "")
                  + f"[{LOOPBACK}]:{self.port} {self.host_key.with_suffix('.pub').read_text()}")
        wait_until(lambda: is_listening(self.port), "sshd")

    def logins(self):
        return self.log.read_text().count("Accepted publickey")


class Forge(contextlib.ExitStack):
    """One bare repository, served by `sshd` for `key` and by `web` for the token that git's `store` helper has."""

    def __init__(self, box):
        super().__init__()
        self.box = box
        try:
            self._set_up(box)
        except BaseException:
            self.close()
            raise

    def _set_up(self, box):
        give_account(box, self)
        self.key = make_key(box, box.home / ".ssh/id_ed25519")
        self.sshd = Sshd(box, "forge", self.key)
        self.certificate = make_certificate(box.root)
        self.web = self.enter_context(PrivateGit(box, certificate=self.certificate))
        self.ssh_url = f"ssh://{USER}@{self.sshd.address}{self.web.repository}"
        self.store = box.write(box.home / ".git-credentials", f"https://me:{REAL}@{self.web.address}\n", 0o600)
        box.setup(f"""git config --global credential.helper store; git config --global pull.ff only
            git config --global http.{self.web.url}.sslCAInfo {self.certificate}
            rm -rf .git; git clone -q {self.ssh_url} .; git remote add web {self.web.repository_url}""")

    def other_sshd(self):
        """One that takes the same key, and is no remote."""
        return Sshd(self.box, "other", self.key)

    def start_agent(self, *keys):
        box, path = self.box, self.box.root / "agent.sock"
        box.start("ssh-agent", "-Da", path)
        box.env["SSH_AUTH_SOCK"] = str(path)
        wait_until(lambda: box.bare("ssh-add", "-l").returncode == 1, "ssh-agent")
        for key in keys:
            box.setup(f"ssh-add -q {key}")

    def sign_with_ssh(self):
        signers = self.box.write(self.box.home / ".ssh/allowed_signers",
                                 f"test@example.invalid {self.key.with_suffix('.pub').read_text()}")
        self.box.setup(f"""git config --global gpg.format ssh; git config --global user.signingkey {self.key}.pub
            git config --global gpg.ssh.allowedSignersFile {signers}; git config --global commit.gpgsign true""")

    def sign_with_gpg(self):
        self.callback(self.box.bare, "gpgconf", "--kill", "gpg-agent")
        self.box.setup("""gpg -q --batch --passphrase '' --quick-gen-key 'test <test@example.invalid>' future-default
            gpg -q --check-trustdb; gpgconf --kill gpg-agent; git config --global commit.gpgsign true""")

    def commit_elsewhere(self, subject):
        """As a colleague would, so that there is something to pull."""
        self.box.setup(f"git update-ref HEAD $(git commit-tree --no-gpg-sign -p HEAD -m '{subject}' 'HEAD^{{tree}}')",
                       cwd=self.web.repository)

    def subjects(self, form="%s"):
        return self.box.setup(f"git log --format='{form}'", cwd=self.web.repository).splitlines()

    def secrets(self):
        """Texts that no confined command may see."""
        return [REAL, self.key.read_text().splitlines()[4]]
