"""Repositories in every layout that git can make, with their hooks and config in seeded places."""
import os
import random
from pathlib import Path

COMMIT = "mkdir -p src/deep; echo 1 >f; echo 1 >src/deep/f; git add .; git commit -qm one"
LIBRARY = f"git init -q ../library; (cd ../library; {COMMIT})"
ADD = "git -c protocol.file.allow=always submodule -q add"

# Each runs in an empty directory, and prints the top of a work tree.
LAYOUTS = {
    "plain": f"git init -q; {COMMIT}; pwd",
    "separate inside": f"git init -q --separate-git-dir store; echo /store >store/info/exclude; {COMMIT}; pwd",
    "separate outside": f"git init -q --separate-git-dir ../store; {COMMIT}; pwd",
    "linked .git": f"git init -q; {COMMIT}; mv .git ../store; ln -s ../store .git; pwd",
    "linked parts": f"git init -q; {COMMIT}; mkdir parts; mv .git/config .git/hooks parts; "
                    "ln -s ../parts/config ../parts/hooks .git; pwd",
    "worktree outside": f"git init -q ../main; (cd ../main; {COMMIT}; git worktree add -q ../top); pwd",
    "worktree inside": f"git init -q; {COMMIT}; git worktree add -q trees/a; cd trees/a; pwd",
    "worktree of bare": f"{LIBRARY}; git clone -q --bare ../library .bare; echo gitdir: ./.bare >.git; "
                        "git worktree add -q a; cd a; pwd",
    "submodule": f"{LIBRARY}; git init -q; {COMMIT}; {ADD} --name by/name ../library lib/a; cd lib/a; pwd",
    "nested submodule": f"{LIBRARY}; git init -q; {COMMIT}; {ADD} ../library a; cd a; {ADD} ../library b; cd b; pwd",
    "embedded submodule": f"{LIBRARY}; git init -q; {COMMIT}; git clone -q ../library a; {ADD} ../library a >&2; "
                          "cd a; pwd",
    "sha256": f"git init -q --object-format=sha256; {COMMIT}; git update-index --index-version 4; pwd",
    "split index": f"git init -q; {COMMIT}; git update-index --split-index; pwd",
    "bare": "git init -q --bare; pwd",
}


def use_chosen_git(box) -> None:
    """CORDON_TEST_GIT names a git to use in place of the system's."""
    if program := os.environ.get("CORDON_TEST_GIT"):
        box.env["PATH"] = f"{Path(program).parent}:{box.env['PATH']}"
    box.write(box.home / ".gitconfig", "[init]\ndefaultBranch = main\n[maintenance]\nauto = false\n")


def setting(dice: random.Random, section: str, name: str, value: str) -> str:
    """One of the many ways to write the same thing."""
    cut = dice.randrange(1, len(value))
    text = dice.choice([value, f'"{value}"', f'{value[:cut]}\\\n{value[cut:]}', f'"{value[:cut]}"{value[cut:]}'])
    return "".join([f"[{section}]", dice.choice(["\n\t", " ", "\r\n", " # [other]\n"]),
                    dice.choice([name, name.upper(), name.lower()]), dice.choice(["=", " = ", "\t=\t"]), text,
                    dice.choice(["\n", " ; note\n", "\r\n"])])


class Generated:
    """A repository under `top`, of which `tree` is a work tree."""

    def __init__(self, box, layout: str, seed: int) -> None:
        self.box, self.dice, self.env = box, random.Random(f"{layout} {seed}"), {}
        self.top = box.mkdir(box.ws / "top")
        self.tree = Path(box.setup(LAYOUTS[layout], cwd=self.top).strip())
        self.count = 0
        if self.dice.random() < 0.8:
            self.configure("core", "hooksPath", self.spell(self.new_place("hooks"), self.tree))
        self.add_hook()

    def git(self, arguments: str) -> str:
        return self.box.setup(f"git {arguments}", cwd=self.tree, env=self.env).rstrip("\n")

    def git_path(self, name: str) -> Path:
        return self.tree / self.git(f"rev-parse --git-path {name}")

    def new_place(self, name: str) -> Path:
        """A name in the work tree, at times behind a link."""
        self.count += 1
        directory = self.box.mkdir(self.tree / self.dice.choice(["", "src"]) / f"d{self.count}")
        if self.dice.random() < 0.3:
            link = self.tree / f"link{self.count}"
            self.box.setup(f"ln -s {directory} {link}")
            return link / name
        return directory / name

    def spell(self, path: Path, start: Path | None) -> str:
        ways = [str(path), "~/" + os.path.relpath(path, self.box.home)]
        return self.dice.choice(ways + ([os.path.relpath(path, start.resolve())] * 2 if start else []))

    def append(self, file: Path, text: str) -> None:
        self.box.write(file, (file.read_bytes() if file.exists() else b"") + text.encode())

    def config_file(self, scope: str) -> Path:
        if scope == "worktree":
            self.git("config extensions.worktreeConfig true")
            if self.git("config --default false core.bare") == "true":
                self.git("config --unset core.bare; git config --worktree core.bare "
                         + str(not (self.tree / ".git").exists()).lower())
            return self.git_path("config.worktree")
        if scope in ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"):
            self.env[scope] = str(self.new_place("config"))
            return Path(self.env[scope])
        if scope == "XDG_CONFIG_HOME":
            self.env[scope] = str(self.box.mkdir(self.box.home / "xdg"))
            self.box.setup(f"ln -s {self.box.mkdir(self.new_place('git'))} ~/xdg/git")
            return Path(self.env[scope]) / "git/config"
        if scope == "dotfiles":
            self.box.setup(f"mv ~/.gitconfig {(kept := self.new_place('gitconfig'))}; ln -s {kept} ~/.gitconfig")
        return self.git_path("config") if scope == "local" else self.box.home / ".gitconfig"

    def configure(self, section: str, name: str, value: str) -> None:
        """Puts the setting at the end of a chain of includes, which starts in some place that git reads."""
        scope = self.dice.choice(["local", "local", "worktree", "global", "dotfiles", "XDG_CONFIG_HOME", "count",
                                  "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "parameters"])
        first = None if scope in ("count", "parameters") else self.config_file(scope)
        files = [first, *(self.new_place("included") for _ in range(self.dice.randrange(3)))]
        for file, before in zip(files[:0:-1], files[-2::-1]):
            self.append(file, setting(self.dice, section, name, value))
            section = self.dice.choice(["include", 'includeIf "gitdir:**"']) if before else "include"
            name, value = "path", self.spell(file, before and before.parent)
        if first:
            self.append(first, setting(self.dice, section, name, value))
        elif scope == "count":
            self.env.update(GIT_CONFIG_COUNT="1", GIT_CONFIG_KEY_0=f"{section}.{name}", GIT_CONFIG_VALUE_0=value)
        else:
            self.env["GIT_CONFIG_PARAMETERS"] = f"'{section}.{name}'='{value}'"

    def add_hook(self) -> None:
        hooks = self.git_path("hooks")
        if self.dice.random() < 0.2 and not hooks.exists():
            return
        self.box.mkdir(hooks)
        is_link = self.dice.random() < 0.6
        script = self.box.write(self.new_place("script") if is_link else hooks / "post-merge", "#!/bin/sh\n", 0o755)
        if is_link:
            self.box.setup(f"ln -s {script} {hooks}/post-merge")

    def obeyed(self) -> dict[str, bytes | None]:
        """The files that git itself names, with their contents."""
        origins = self.git("config --show-origin --list -z").split("\0")[::2]
        files = [self.tree / origin.removeprefix("file:") for origin in origins if origin.startswith("file:")]
        files += [self.git_path("hooks") / name for name in ("post-merge", "pre-push")]
        return {str(file): file.read_bytes() if file.exists() else None for file in files
                if file.resolve().is_relative_to(self.box.root)}
