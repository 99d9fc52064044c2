"""A small project for each tool, and the shell code that a developer would run in it."""
from dataclasses import dataclass, field
from pathlib import Path

from registry import DEBIAN_MAVEN, HOST

INSTALLED = Path(__file__).resolve().parents[2] / "build-tools/toolchains"
CONDA = INSTALLED / "conda"
PYTHON = CONDA / "bin/python"


@dataclass
class Tool:
    """In the code, $dep is a package's name. In the files and variables, URL is the registry's."""
    name: str
    version: str
    # Makes the project, outside.
    create: str
    # Fetches what is missing, builds and runs it. The output has "I am $dep" for each dependency.
    build: str
    # The same, after throwing the last build away, and with no registry.
    rebuild: str
    # Makes $dep a dependency.
    add: str
    # Fails, and says "own_mistake".
    fail: str
    # Builds and runs it after `add`, if that is not `build`.
    use: str = ""
    # Throws away what would keep `build` from filling the cache.
    clean: str = ""
    files: dict = field(default_factory=dict)
    env: dict = field(default_factory=dict)


def node_tool(name, program, script, install, offline, add, run="node", files=(), env=()):
    wrapper = f'#!/bin/sh\nexec node {INSTALLED}/npm/node_modules/{script} "$@"'
    link = f"mkdir -p ~/bin; echo '{wrapper}' >~/bin/{program}; chmod +x ~/bin/{program}" if script else "true"
    return Tool(name, f"{program} --version", link, f"{install}; {run} main.js",
                f"rm -rf node_modules .pnp.* .yarn; {offline}; {run} main.js", f"{add} $dep", f"{program} run broken",
                use=f"{run} main.js", clean="rm -r node_modules" if run == "node" else "", env=dict(env),
                files={"package.json": '{"name": "app", "version": "1.0.0", "license": "MIT", "dependencies": {},'
                                       '"scripts": {"broken": "echo own_mistake; exit 3"}}',
                       "main.js": "Object.keys(require('./package.json').dependencies).forEach(name => require(name))",
                       ".npmrc": "registry=URL/npm/\naudit=false\nfund=false\n", **dict(files)})


def pnpm(major, script):
    return node_tool(f"pnpm-{major}", "pnpm", f"pnpm-{major}/bin/{script}", "pnpm install", "pnpm install --offline",
                     # Or it would try a read-only store again for over a minute.
                     "pnpm add --fetch-retries=0")


PYTHON_MAIN = {"main.py": "import importlib.util as u\n"
                          "[__import__(f'dep{n}') for n in range(5) if u.find_spec(f'dep{n}')]"}
JAVA_MAIN = {"src/main/java/Main.java": "class Main { public static void main(String[] a) {\n} }\n"}
JAVA_USE = 'sed -i "1a System.out.println($dep.WORDS);" src/main/java/Main.java'
JAVA_BREAK = "echo 'class B { own_mistake b; }' >src/main/java/B.java; trap 'rm src/main/java/B.java' EXIT"


def maven_plugin(name):
    directory = DEBIAN_MAVEN / f"org/apache/maven/plugins/maven-{name}-plugin"
    version = max((path.name for path in directory.glob("[0-9]*[0-9]")), default="absent")
    return f"<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"


# The slowest come first, so that the others fill the gaps.
TOOLS = [
    Tool("Gradle", "gradle --version | sed -n 's/^Gradle //p'", "true",
         "gradle -q classes; java -cp build/classes/java/main Main",
         "rm -rf build; gradle -q --offline classes; java -cp build/classes/java/main Main",
         f"echo \"dependencies {{ implementation 'test:$dep:1.0' }}\" >>build.gradle; {JAVA_USE}",
         f"{JAVA_BREAK}; gradle -q --offline classes",
         files={**JAVA_MAIN, "settings.gradle": "",
                # A daemon outside would write its log while the home directory is being compared.
                "gradle.properties": "org.gradle.daemon=false\n"
                                     "org.gradle.jvmargs=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n",
                "build.gradle": "plugins { id 'java' }\n"
                                "repositories { maven { url = 'URL/maven'; allowInsecureProtocol = true } }\n"}),
    Tool("Maven", "mvn -B --version | sed -n 's/.*Apache Maven \\([0-9.]*\\).*/\\1/p' | head -1", "true",
         "mvn -q -B compile; java -cp target/classes Main",
         "rm -rf target; mvn -q -B -o compile; java -cp target/classes Main",
         'sed -i "s|<dependencies>|&<dependency><groupId>test</groupId><artifactId>$dep</artifactId>'
         f'<version>1.0</version></dependency>|" pom.xml; {JAVA_USE}',
         f"{JAVA_BREAK}; mvn -q -B -o compile",
         env={"MAVEN_OPTS": "-XX:TieredStopAtLevel=1"},
         files={**JAVA_MAIN, ".mvn/maven.config": "-s .mvn/settings.xml",
                ".mvn/settings.xml": "<settings><mirrors><mirror><id>test</id><mirrorOf>*</mirrorOf>"
                                     "<url>URL/maven</url></mirror></mirrors></settings>",
                "pom.xml": "<project><modelVersion>4.0.0</modelVersion><groupId>app</groupId>"
                           "<artifactId>app</artifactId><version>1</version><properties>"
                           "<maven.compiler.release>17</maven.compiler.release></properties><dependencies>"
                           f"</dependencies><build><plugins>{maven_plugin('compiler')}{maven_plugin('resources')}"
                           "</plugins></build></project>"}),
    Tool("Poetry", "poetry --version | tr -cd 0-9.", f"poetry env use {PYTHON}",
         "poetry install; poetry run python main.py", "poetry run python main.py", "poetry add $dep",
         "poetry run python -c own_mistake", use="poetry run python main.py",
         files={**PYTHON_MAIN, "pyproject.toml": '[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\n'
                                                 'name = "test"\nurl = "URL/pypi/"\n'}),
    Tool("pip", ".venv/bin/pip --version | cut -d' ' -f2", f"{PYTHON} -m venv .venv",
         ".venv/bin/pip install -r needs.txt; .venv/bin/python main.py",
         "rm -rf .venv/lib/*/site-packages/dep[0-9]*; .venv/bin/pip install -r needs.txt; .venv/bin/python main.py",
         "echo URL/wheels/$dep-1.0.0-py3-none-any.whl >>needs.txt", ".venv/bin/pip install ./own_mistake",
         clean="rm -rf .venv/lib/*/site-packages/dep[0-9]*",
         env={"PIP_INDEX_URL": "URL/pypi", "PIP_TRUSTED_HOST": HOST}, files=PYTHON_MAIN),
    pnpm(11, "pnpm.mjs"),
    pnpm(10, "pnpm.cjs"),
    pnpm(9, "pnpm.cjs"),
    node_tool("npm", "npm", "", "npm install", "npm ci --offline", "npm install"),
    node_tool("Yarn-1", "yarn", "yarn-1/bin/yarn.js", "yarn install", "yarn install --offline", "yarn add",
              files={".yarnrc": 'registry "URL/npm/"\n'}),
    node_tool("Yarn-4", "yarn", "yarn-4/bin/yarn.js", "yarn install", "yarn install", "yarn add", run="yarn node",
              files={".yarnrc.yml": f"npmRegistryServer: URL/npm\nunsafeHttpWhitelist: [{HOST}]\n"}),
    Tool("uv", "uv --version | cut -d' ' -f2", "true", "uv run main.py", "rm -rf .venv; uv run --offline main.py",
         "uv add $dep; uv tool run $dep", "uv run python -c own_mistake", clean="rm -r .venv",
         env={"UV_DEFAULT_INDEX": "URL/pypi", "UV_PYTHON": str(PYTHON)},
         files={**PYTHON_MAIN,
                "pyproject.toml": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\n'}),
    Tool("pre-commit", "pre-commit --version | cut -d' ' -f2", "git add .", "pre-commit run -a", "pre-commit run -a",
         'sed -i "1a - {repo: \'URL/git/$dep\', rev: v1, hooks: [{id: $dep}]}" .pre-commit-config.yaml',
         "pre-commit run -a --hook-stage manual",
         files={".pre-commit-config.yaml": "repos:\n- {repo: local, hooks: [{id: own_mistake, name: own_mistake, "
                                           "entry: 'false', language: system, stages: [manual]}]}\n"}),
    Tool("Cargo", "cargo --version | cut -d' ' -f2; rustup --version 2>/dev/null | sed 's/ (.*//; s/^/with /'",
         f"mkdir ~/bin; if [ -e {INSTALLED}/rustup ]; then for name in rustup cargo rustc rustdoc; do "
         f"ln -s {INSTALLED}/rustup ~/bin/$name; done; rustup toolchain link conda {CONDA}; rustup default conda; "
         f"else ln -s {CONDA}/bin/cargo {CONDA}/bin/rustc {CONDA}/bin/rustdoc ~/bin; fi",
         "cargo run -q", "rm -rf target; cargo run -q --offline",
         'cargo add $dep; sed -i "1a $dep::speak();" src/main.rs',
         "cargo test -q --offline",
         files={"Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n',
                "src/main.rs": "fn main() {\n}\n#[test] fn own_mistake() { panic!() }\n",
                ".cargo/config.toml": '[source.crates-io]\nreplace-with = "test"\n[source.test]\n'
                                      'registry = "sparse+URL/crates/"\n'}),
    Tool("Go", "go env GOVERSION | tr -d go", "true", "go mod download; go run .", "go run .",
         'go get example.test/$dep; sed -i "1a import _ \\"example.test/$dep\\"" main.go',
         "echo 'package main; var _ = own_mistake' >b.go; trap 'rm b.go' EXIT; go build",
         env={"GOPROXY": "URL/go", "GOSUMDB": "off"},
         files={"go.mod": "module app\n\ngo 1.20\n", "main.go": "package main\nfunc main() {}\n"}),
    Tool("ccache", "ccache --version | sed -n '1s/.* //p'", "true",
         "for f in *.c; do ccache gcc -c $f; done; gcc *.o; ./a.out",
         "rm *.o; ccache -z; for f in *.c; do ccache gcc -c $f; done; gcc *.o; ./a.out; "
         "[ $without_overlay ] || ccache --print-stats | grep -x 'cache_miss.0'",
         'echo "int puts(const char*); __attribute__((constructor)) void $dep() { puts(\\"I am $dep\\"); }" >$dep.c',
         "echo own_mistake >b.cc; ccache gcc -c b.cc", files={"main.c": "int main() {}"}),
]
