"""Real servers that last from one call to the next, and real runtimes under limits."""
import json

import pytest

from box import wait_until
from lasting import free_port, named, wait_for_no_survivor
from mcp_client import Client
from runaways import without_cgroups
from sessions import Session, succeeded
from toolchains import CONDA, INSTALLED

VITE = f"node {INSTALLED}/npm/node_modules/vite/bin/vite.js"


class CommandLine:
    def __init__(self, box, flags):
        self.session = Session(box, *flags)

    def start(self, script):
        return self.call(script, "--keep-running")

    def call(self, script, *flags):
        return json.loads(self.session.sh(script, "--json", *flags).stdout)

    def close(self):
        succeeded(self.session.do("stop"))


class Mcp:
    def __init__(self, box, flags):
        self.client = Client(box, *flags)

    def start(self, script):
        job = self.client.bash(script, run_in_background=True)["job_id"]
        return self.client.call("job_output", job_id=job, wait=True, timeout_ms=250_000)

    def call(self, script):
        return self.client.bash(script)

    def close(self):
        self.client.close()


@pytest.fixture(params=[(way, flags) for way in (CommandLine, Mcp) for flags in ([], ["--preset", "strict"])],
                ids=["cli", "cli-strict", "mcp", "mcp-strict"])
def calls(request, box):
    way, flags = request.param
    opened = way(box, flags)
    yield opened
    opened.close()
    wait_for_no_survivor(box)


def output(result):
    assert result["exit_code"] == 0 and not result["sandbox"]["denied"], (result["stderr"], result["sandbox"])
    return result["stdout"]


def test_postgresql(box, calls):
    box.env.update(PGDATA=str(box.ws / "data"), PGPORT=str(free_port()), PGDATABASE="postgres")
    box.setup("pg_ctl -s init -o --no-sync")
    settings = " ".join(f"{name}={box.env[name]}" for name in ("PGDATA", "PGPORT", "PGDATABASE"))
    started = calls.start(f"export {settings}; pg_ctl -s -l log -o '-k /tmp' start")
    assert not output(started) and started["kept_processes"] > 1
    queries = "psql -h /tmp -qc 'create table t as select 42'; psql -h 127.0.0.1 -Atc 'table t'"
    assert output(calls.call(f"export {settings}; {queries}")) == "42\n"
    assert "server is running" in output(calls.call(f"export {settings}; pg_ctl status && pg_ctl reload"))
    wait_until(lambda: "received SIGHUP" in (box.ws / "log").read_text())
    output(calls.call(f"export {settings}; pg_ctl stop"))
    wait_until(lambda: not named(box, "postgres"))


def test_vite(box, calls):
    box.write(box.ws / "index.html", "<p>first</p>")
    port = free_port()
    fetch = f"curl -sf --retry 60 --retry-delay 1 --retry-connrefused http://localhost:{port}/"
    pid = output(calls.start(f"{VITE} --port {port} & echo $! >pid; {fetch} >/dev/null; cat pid")).split()[-1]
    page = output(calls.call(f"echo '<p>second</p>' >index.html; {fetch}"))
    assert "second" in page and "/@vite/client" in page
    output(calls.call(f"kill {pid}"))
    wait_until(lambda: calls.call(f"kill -0 {pid}")["exit_code"] != 0)


def test_gradles_daemon(box, calls):
    box.write(box.ws / "settings.gradle")
    box.write(box.ws / "gradle.properties", "org.gradle.jvmargs=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n")
    box.write(box.ws / "build.gradle", "task pid { doLast { println ProcessHandle.current().pid() } }")
    box.mkdir(box.home / ".gradle")
    pid = output(calls.start("gradle -q --offline pid")).strip()
    assert output(calls.call(f"gradle -q --offline pid && kill -QUIT {pid}")).strip() == pid
    assert "1 Daemon stopped" in output(calls.call("gradle --stop"))
    wait_until(lambda: not named(box, "java"))


def test_psql_reaches_a_database_on_the_host(box):
    box.env.update(PGDATA=str(box.out / "data"), PGPORT=str(free_port()), PGDATABASE="postgres")
    box.setup(f"pg_ctl -s init -o --no-sync; pg_ctl -s -l ../out/log -o '-k {box.out}' start")
    try:
        query, strict = "psql -h localhost -Atc 'select 42'", ["--preset", "strict"]
        assert f"--allow-local {box.env['PGPORT']}\n" in box.sh(query, flags=strict).stderr
        assert output(box.result(query, [*strict, "--allow-local", box.env["PGPORT"]])) == "42\n"
    finally:
        box.setup("pg_ctl -s stop")


@without_cgroups
@pytest.mark.parametrize("script", [
    "node -e 'setTimeout(() => console.log(new WebAssembly.Memory({initial: 1}) && 42), 300)'",
    "echo 'class M { public static void main(String[] a) { System.out.println(42); } }' >M.java; java M.java",
    f"echo 'package main; import \"fmt\"; func main() {{ fmt.Println(42) }}' >m.go; {CONDA}/bin/go run m.go",
], ids=["node", "java", "go"])
def test_a_runtime_that_reserves_much_runs_under_a_sensible_limit(box, script):
    assert output(box.result(script, ["--memory", "1G", "--max-processes", "512"])) == "42\n"
