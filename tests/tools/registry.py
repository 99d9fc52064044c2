"""One HTTP server that stands in for npm, PyPI, crates.io, the Go proxy, Maven Central and a git host.

Each has the packages dep0 to dep4, and each package can say its own name."""
import base64
import hashlib
import http.server
import io
import json
import shutil
import subprocess
import tarfile
import threading
import zipfile
from pathlib import Path

ADDRESS, HOST = "10.99.0.1", "registry.test"
NAMES = [f"dep{number}" for number in range(5)]
DEBIAN_MAVEN = Path("/usr/share/maven-repo")
LONG_AGO = "2020-01-01T00:00:00Z"


def tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = len(text), 1_600_000_000
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def npm(name, url):
    manifest = {"name": name, "version": "1.0.0"}
    content = tar({"package/package.json": json.dumps(manifest), "package/index.js": f"console.log('I am {name}')"})
    path = f"/npm/{name}/-/{name}-1.0.0.tgz"
    dist = {"tarball": url + path, "shasum": hashlib.sha1(content).hexdigest(),
            "integrity": "sha512-" + base64.b64encode(hashlib.sha512(content).digest()).decode()}
    return {path: content,
            f"/npm/{name}": json.dumps({"name": name, "dist-tags": {"latest": "1.0.0"}, "time": {"1.0.0": LONG_AGO},
                                        "versions": {"1.0.0": {**manifest, "dist": dist}}})}


def pypi(name, url):
    info = f"{name}-1.0.0.dist-info"
    files = {f"{name}.py": f"print('I am {name}')\ndef main(): pass\n",
             f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0.0\n",
             f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
             f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n"}
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    wheel, content = f"{name}-1.0.0-py3-none-any.whl", zipped(files)
    link = f'<a href="{url}/wheels/{wheel}#sha256={hashlib.sha256(content).hexdigest()}">{wheel}</a>'
    return {f"/wheels/{wheel}": content, f"/pypi/{name}/": f"<!DOCTYPE html><html><body>{link}</body></html>"}


def crates(name, url):
    content = tar({f"{name}-1.0.0/Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n',
                   f"{name}-1.0.0/src/lib.rs": f'pub fn speak() {{ println!("I am {name}"); }}'})
    entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "yanked": False,
             "cksum": hashlib.sha256(content).hexdigest()}
    return {"/crates/config.json": json.dumps({"dl": f"{url}/crates/files"}),
            f"/crates/{name[:2]}/{name[2:4]}/{name}": json.dumps(entry),
            f"/crates/files/{name}/1.0.0/download": content}


def go(name, _url):
    module = f"example.test/{name}"
    base, manifest = f"/go/{module}/@v", f"module {module}\n\ngo 1.20\n"
    source = f'package {name}\n\nfunc init() {{ println("I am {name}") }}\n'
    return {f"{base}/list": "v1.0.0\n", f"{base}/v1.0.0.info": json.dumps({"Version": "v1.0.0", "Time": LONG_AGO}),
            f"{base}/v1.0.0.mod": manifest,
            f"{base}/v1.0.0.zip": zipped({f"{module}@v1.0.0/go.mod": manifest, f"{module}@v1.0.0/a.go": source})}


def maven(directory, javac):
    for name in NAMES:
        (directory / f"{name}.java").write_text(
            f'public class {name} {{ public static final String WORDS = "I am {name}"; }}')
    subprocess.run([javac, "--release", "17", *directory.glob("*.java")], check=True)
    files = {}
    for name in NAMES:
        base = f"/maven/test/{name}/1.0/{name}-1.0"
        files[f"{base}.jar"] = zipped({f"{name}.class": (directory / f"{name}.class").read_bytes()})
        files[f"{base}.pom"] = (f"<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId>"
                                f"<artifactId>{name}</artifactId><version>1.0</version></project>")
    return files


def hook_repository(name, directory):
    work = directory / name
    work.mkdir()
    (work / ".pre-commit-hooks.yaml").write_text(
        f"- {{id: {name}, name: {name}, entry: echo I am {name}, language: system, verbose: true, always_run: true}}")
    subprocess.run("git init -q; git add .; git -c user.name=t -c user.email=t@example.invalid commit -qm one;"
                   "git tag v1; git update-server-info", shell=True, cwd=work, check=True)
    return {f"/git/{name}/{path.relative_to(work / '.git')}": path.read_bytes()
            for path in (work / ".git").rglob("*") if path.is_file()}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def find(self, path):
        if path.startswith("/maven/") and path.endswith(".sha1"):
            content = self.find(path.removesuffix(".sha1"))
            return content and hashlib.sha1(content).hexdigest().encode()
        plugin = DEBIAN_MAVEN / path.removeprefix("/maven/")
        if path.startswith("/maven/") and ".." not in path and plugin.is_file():
            return plugin.read_bytes()
        content = self.server.files.get(path)
        return content.encode() if isinstance(content, str) else content

    def do_HEAD(self):
        path = self.path.partition("?")[0]
        content = self.find(path) if self.server.is_open else None
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Type", "text/html" if path.endswith("/") else
                         "application/json" if path.startswith("/npm/") else "application/octet-stream")
        self.send_header("Content-Length", str(len(content or b"")))
        self.send_header("Cache-Control", "no-store" if content is None else "max-age=3600")
        self.end_headers()
        return content or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


class Registry(http.server.ThreadingHTTPServer):
    """While `is_open` is false it has nothing, so a build that passes has used a cache."""

    def __init__(self, directory, javac):
        super().__init__((ADDRESS, 0), Handler)
        self.url, self.is_open = f"http://{HOST}:{self.server_port}", True
        self.files = {"/page/": "<script>document.write('I am ' + 'a page')</script>", **maven(directory, javac)}
        for name in NAMES:
            for make in (npm, pypi, crates, go):
                self.files.update(make(name, self.url))
            self.files.update(hook_repository(name, directory))
        shutil.rmtree(directory)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """Clients drop their idle connections."""
