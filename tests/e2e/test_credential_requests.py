"""Which requests get a credential, against servers that the tests start on loopback."""
import contextlib
import json
import os
import ssl
import threading

import pytest

from credentials import (BEARER, CURL, REAL, Api, AsUpstreamProxy, PrivateGit, PrivateRegistry, define, got_the_value,
                         presented, trusted_certificate)
from servers import HttpServer, TcpServer, UpstreamProxy, make_certificate, read_to_end
from sessions import succeeded

STATUS = f"{CURL} -o /dev/null -w '%{{http_code}} '"
# Opens `tls` through the proxy to the server in argv, with the checks that Python 3.13 makes.
CONNECT = """
import os, socket, ssl, sys
from urllib.parse import urlsplit
plain = socket.create_connection(("127.0.0.1", urlsplit(os.environ["https_proxy"]).port))
plain.sendall(f"CONNECT {sys.argv[1]} HTTP/1.1\\r\\n\\r\\n".encode())
plain.recv(99)
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
tls = context.wrap_socket(plain, server_hostname="127.0.0.1", suppress_ragged_eofs=False)
login = f"Host: {sys.argv[1]}\\r\\nAuthorization: Bearer {os.environ['TOKEN']}\\r\\n"
def read_until(end):
    text = ""
    while not text.endswith(end):
        text += tls.recv(1).decode() or sys.exit("it ended after " + text)
    return text
"""


@pytest.fixture
def box(each_network):
    return each_network


@pytest.fixture
def api(box):
    with Api(certificate=trusted_certificate(box)) as server:
        yield server


def raw_tls_server(box, serve):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(trusted_certificate(box))
    return TcpServer(lambda connection: serve(context.wrap_socket(connection, server_side=True)))


def raw_client(box, server, code, **keys):
    return box.run("python3", "-Sc", CONNECT + code, server.address, flags=define(box, server.address, **keys))


def test_curl_logs_in_with_each_form(box, api):
    forms = [BEARER, '-H "Authorization: token $TOKEN"', '-u "me:$TOKEN"', '-u "$TOKEN:x"', '-H "X-Api-Key: $TOKEN"',
             '-H "x-own: $TOKEN"']
    script = "; ".join(f"{STATUS} {form} {api.url}" for form in forms)
    assert succeeded(box.sh(script, flags=define(box, api.address, headers=["X-Own"]))) == "200 " * len(forms)
    assert api.requests[0].headers["Authorization"] == f"Bearer {REAL}"
    assert presented(api.requests[2]).endswith(f"me:{REAL}") and presented(api.requests[3]).endswith(f"{REAL}:x")


def test_nothing_else_in_a_request_is_replaced(box, api):
    script = f'{STATUS} -H "Origin: $TOKEN" -H "Authorization: Bearer x$TOKEN" -d "$TOKEN" "{api.url}/$TOKEN?$TOKEN"'
    assert succeeded(box.sh(f"{script}; {STATUS} {api.url}", flags=define(box, api.address))) == "401 401 "
    assert not got_the_value(api)


def test_python_and_node_log_in(box, api):
    host = f"localhost:{api.port}"
    box.write(box.ws / "get.py", f"""import os, urllib.request as web
print(web.urlopen(web.Request("https://{host}", headers={{"X-Api-Key": os.environ["TOKEN"]}})).read().decode())""")
    # Before version 22, Node has to be led to the proxy.
    box.write(box.ws / "get.js", f"""require("http").request(process.env.https_proxy, {{
      method: "CONNECT", path: "{host}", agent: new (require("http").Agent)() }}).on("connect", (_, socket) => {{
      const createConnection = () => require("tls").connect({{ socket, servername: "localhost" }});
      require("https").get("https://{host}", {{ createConnection, auth: "me:" + process.env.TOKEN }},
        (response) => response.pipe(process.stdout));
    }}).end();""")
    assert succeeded(box.sh("python3 -S get.py && node get.js", flags=define(box, host, api.address))) == "hello\nhello"


def test_git_clones_and_pushes_unless_the_rules_are_read_only(box):
    box.setup("git config --global credential.helper 'store --file /tmp/never-written-%s'" % box.root.name)
    with PrivateGit(box, certificate=trusted_certificate(box)) as server:
        commit = "head -c 3000000 /dev/urandom >big; git add big; git commit -qm big; git push -q"
        flags = define(box, server.address, tools=["git"])
        succeeded(box.sh(f"git clone -q {server.repository_url} one && cd one && {commit}", flags=flags))
        head = box.setup("git rev-parse main", cwd=server.repository)
        assert head == box.setup("git -C one rev-parse HEAD")
        assert not os.path.exists(f"/tmp/never-written-{box.root.name}")

        flags = define(box, server.address, tools=["git"], allow=["GET /repo.git", "POST /repo.git/git-upload-pack"])
        done = box.sh(f"git clone -q {server.repository_url} two && cd two && {commit}", flags=flags)
        assert (box.ws / "two/README").exists() and head == box.setup("git rev-parse main", cwd=server.repository)
        assert f"POST {server.address}/repo.git/git-receive-pack (credential guard)" in done.stderr
        assert "the credential 'test' is only for: GET /repo.git; POST" in done.stderr
        assert "no narrow grant" not in done.stderr


def test_the_shipped_github_serves_git_and_gh_from_ghs_login(box):
    class GitHub(AsUpstreamProxy, PrivateGit):
        def respond(self, request):
            if request.headers["Host"] == "api.github.com" and REAL in presented(request):
                return 200, {}, b"logged in"
            return super().respond(request)

    box.write(box.home / ".config/gh/hosts.yml", f"github.com:\n  oauth_token: {REAL}\n  user: test\n")
    with GitHub(box, certificate=trusted_certificate(box, names="DNS:github.com,DNS:*.github.com")) as server:
        done = box.sh("git clone -q https://github.com/repo.git && gh api user && echo && gh auth token;"
                      "cat ~/.config/gh/hosts.yml", flags=["--credential", "github", "--allow-host", "@github"],
                      env={"https_proxy": server.address})
    said, stand_in = done.stdout.splitlines()
    assert said == "logged in" and (box.ws / "repo/README").exists() and REAL not in done.stdout + done.stderr
    assert stand_in.startswith("ghp_cordonStandIn") and len(stand_in) == len(REAL)


def test_the_shipped_npm_takes_its_token_from_npmrc(box):
    class Npm(AsUpstreamProxy, PrivateRegistry):
        pass

    box.write(box.home / ".npmrc", f"save-exact=true\n//registry.npmjs.org/:_authToken={REAL}\n//b/:_auth=other\n")
    with Npm(certificate=trusted_certificate(box, names="DNS:registry.npmjs.org")) as server:
        server.url = "https://registry.npmjs.org"
        done = box.sh("npm install tiny --prefix=. --fetch-retries=0 --no-audit --no-update-notifier &&"
                      "cat $NPM_CONFIG_USERCONFIG && ! cat ~/.npmrc",
                      flags=["--credential", "npm", "--allow-host", "@npm"], env={"https_proxy": server.address})
    assert REAL not in succeeded(done) and "other" not in done.stdout
    assert json.loads((box.ws / "package.json").read_text())["dependencies"] == {"tiny": "1.0.0"}


@pytest.mark.parametrize("name, variable, host, header", [
    ("anthropic", "ANTHROPIC_API_KEY", "api.anthropic.com", "x-api-key:"),
    ("openai", "OPENAI_API_KEY", "api.openai.com", "Authorization: Bearer"),
    ("openai", "CODEX_API_KEY", "api.openai.com", "Authorization: Bearer"),
    ("gemini", "GEMINI_API_KEY", "generativelanguage.googleapis.com", "x-goog-api-key:"),
    ("deepseek", "DEEPSEEK_API_KEY", "api.deepseek.com", "Authorization: Bearer"),
    ("opencode", "OPENCODE_API_KEY", "opencode.ai", "Authorization: Bearer")])
def test_a_shipped_api_key_goes_from_its_variable_to_its_host(box, name, variable, host, header):
    class Service(AsUpstreamProxy, Api):
        pass

    with Service(certificate=trusted_certificate(box, names=f"DNS:{host}")) as server:
        done = box.sh(f'{STATUS} -H "{header} ${variable}" https://{host}; echo ${variable}',
                      flags=["--credential", name, "--allow-host", host],
                      env={variable: REAL, "https_proxy": server.address})
    assert succeeded(done).startswith("200 ghp_cordonStandIn")


def test_another_host_gets_only_the_stand_in_even_after_a_redirect(box):
    certificate = trusted_certificate(box)
    with Api(certificate=certificate) as other, HttpServer(certificate=certificate) as own:
        own.respond = lambda _: (302, {"Location": other.url}, b"")
        flags = [*define(box, own.address), "--allow-host", other.address]
        # The first call trusts only the server's own certificate, so its TLS was not opened.
        script = (f"{STATUS} {BEARER} --cacert {certificate} {other.url};"
                  f"{STATUS} {BEARER} --location-trusted {own.url}")
        assert succeeded(box.sh(script, flags=flags)) == "401 401 "
    assert got_the_value(own) and not got_the_value(other)
    assert ["cordonStandIn" in presented(request) for request in other.requests] == [True, True]


def test_a_credential_does_not_list_its_hosts(box, api):
    define(box, api.address)
    result = box.result(f"{CURL} {BEARER} {api.url}", flags=["--credential", "test", "--allow-host", "a.invalid"])
    assert api.address in result["sandbox"]["suggested_hosts"] and api.connections == 0


@pytest.mark.parametrize("fault, host, why", [
    ("unknown", "127.0.0.1", "self-signed certificate"), ("misnamed", "127.0.0.1", "IP address mismatch"),
    ("misnamed", "localhost", "hostname mismatch"), ("expired", "localhost", "certificate has expired")])
def test_a_server_with_a_wrong_certificate_gets_nothing(box, fault, host, why):
    certificate = trusted_certificate(box, **({"names": "DNS:other.invalid"} if fault == "misnamed" else {}))
    if fault == "unknown":
        certificate = make_certificate(box.ws, file="unknown.pem")
    if fault == "expired":
        box.setup(f"openssl x509 -in {certificate} -key {certificate} -days -1 >old;"
                  f"openssl pkey -in {certificate} >>old")
        certificate.write_text((box.ws / "old").read_text())
    with Api(certificate=certificate) as server:
        flags = define(box, f"{host}:{server.port}", server.address)
        # Nothing that the command says changes what the proxy trusts.
        done = box.sh(f"{STATUS} -k {BEARER} https://{host}:{server.port}", flags=flags)
    assert done.stdout == "502 " and why in done.stderr and server.requests == []


def test_a_request_for_another_name_gets_nothing(box, api):
    script = (f"{STATUS} {BEARER} -H 'Host: other.invalid' {api.url}; {STATUS} {BEARER} -H Host: {api.url};"
              f"{STATUS} {BEARER} --request-target https://other.invalid/ {api.url};"
              f"{STATUS} {BEARER} -X TRACE {api.url}")
    done = box.sh(script, flags=define(box, api.address))
    assert done.stdout == "403 403 400 403 " and "Host header names another host" in done.stderr
    assert api.requests == []


def test_a_rule_covers_the_packages_of_an_npm_scope(box, api):
    allowed = ["/@acme%2fui", "/@acme%2Fui/1.0.0", "/@acme/ui/-/ui.tgz", "/npm/@one%2fonly"]
    forbidden = ["/@acmes%2fui", "/@emca%2fui", "/@acme%2f..%2fx", "/@acme%252fui", "/npm/@one%2fother"]
    script = "; ".join(f"{STATUS} {BEARER} --path-as-is '{api.url}{path}'" for path in allowed + forbidden)
    flags = define(box, api.address, allow=["GET /@acme", "GET /npm/@one/only"])
    assert box.sh(script, flags=flags).stdout == "200 " * len(allowed) + "403 " * len(forbidden)
    assert [request.target for request in api.requests] == allowed


def test_rules_narrow_methods_and_paths(box, api):
    allowed = ["/repos/me/app", "/repos/you/app/issues?q=../..", "/repos/me/app/a%2fb", "/any -I", "/up/x -X PUT"]
    forbidden = ["/repos/me/app -X POST", "/repos/me/apple", "/repos/me", "/repos//app", "//repos/me/app",
                 "/repos/a%2Fb/app", "/repos/me/app/../../x", "/repos/me/app/%2e%2E/x", "/repos/me/app/..;/x",
                 "/repos/me/app/%252e%252e/x", "/repos/me/app/..%2fx", "/repos/me/app/..%5cx",
                 "/repos/me/app -H X-HTTP-Method-Override:DELETE", "/repos/me/app -H X_Original_URL:/x",
                 "/repos/me/app -H Upgrade:websocket"]
    script = "; ".join(f"{STATUS} {BEARER} --path-as-is '{api.url}{path}' {more}"
                       for path, _, more in (each.partition(" ") for each in allowed + forbidden))
    result = box.result(script, flags=define(box, api.address, allow=["GET /repos/*/app", "HEAD", "* /up"]))
    assert result["stdout"] == "200 " * len(allowed) + "403 " * len(forbidden) and len(api.requests) == len(allowed)
    first = result["sandbox"]["denials"][0]
    assert (first["operation"], first["path"], first["rule"]) == ("POST", f"{api.address}/repos/me/app", "credential")


def test_a_star_covers_no_segment_at_which_a_server_may_end_the_path(box, api):
    names = {"app": 200, "app#": 400, "app/issues?a#": 400, "app%23": 403, "app%3F": 403, "app;": 403, "app%3b": 403}
    script = "; ".join(f"{STATUS} {BEARER} -X PUT --request-target '/repos/acme/{name}/issues' {api.url}"
                       for name in names)
    done = box.sh(script, flags=define(box, api.address, allow=["PUT /repos/*/*/issues"]))
    assert done.stdout.split() == [str(status) for status in names.values()] and len(api.requests) == 1


def test_plain_http_gets_it_only_on_loopback(box):
    with Api() as server, UpstreamProxy() as upstream:
        flags = define(box, server.address, "far.invalid:80")
        script = f"{STATUS} {BEARER} {server.url}; {STATUS} {BEARER} --proxytunnel {server.url}"
        assert succeeded(box.sh(script, flags=flags)) == "200 200 "
        done = box.sh(f"{STATUS} {BEARER} http://far.invalid; {STATUS} {BEARER} {server.url}", flags=flags,
                      env={"http_proxy": upstream.address})
        assert done.stdout == "403 403 " and "only to a loopback address" in done.stderr
        assert not any(upstream.asked)

    class Far(AsUpstreamProxy, Api):
        pass

    with Far() as far:
        done = box.sh(f"{STATUS} {BEARER} --proxytunnel http://far.invalid", flags=flags,
                      env={"all_proxy": far.address})
    assert done.stdout == "401 " and not got_the_value(far)


def test_one_connection_carries_many_requests_and_each_is_checked(box, api):
    done = raw_client(box, api, r"""
tls.sendall((f"HEAD /a HTTP/1.1\r\n{login}\r\nPOST /a HTTP/1.1\r\n{login}Content-Length: 0\r\n\r\n"
             f"GET /a HTTP/1.1\r\n{login}\r\nGET /b HTTP/1.1\r\n{login}\r\n").encode())
print(read_until("only for: * /a\n"))""", allow=["* /a"])
    assert succeeded(done).count(" 200 OK") == 3 and "403 Credential withheld" in done.stdout
    assert len(api.requests) == 3 and api.connections == 1


@pytest.mark.parametrize("method, body", [
    ("POST", r"Content-Length: 3\r\n\r\none"), ("PUT", r"Transfer-Encoding: chunked\r\n\r\n3\r\none\r\n0\r\n\r\n"),
    ("PATCH", r"Content-Length: 3\r\n\r\none"), ("GET", r"Content-Length: 3\r\n\r\none")])
def test_no_request_follows_a_body_on_its_connection(box, method, body):
    def serve(tls):
        # It answers each head, reads no body, and ignores `Connection: close`.
        for line in tls.makefile("rb"):
            lines.append(line)
            if line == b"\r\n" and lines.count(line) == 1:
                tls.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ndone")
            if REAL.encode() in line:
                break
        ended.set()

    lines, ended = [], threading.Event()
    with raw_tls_server(box, serve) as server:
        done = raw_client(box, server, rf"""
tls.sendall(f"{method} / HTTP/1.1\r\nHost: a\r\n{body}GET /next HTTP/1.1\r\n{{login}}\r\n".encode())
print(read_until("done"), tls.recv(1))""")
        assert ended.wait(10)
    sent = b"".join(lines).decode()
    assert "one" in sent and "/next" not in sent and REAL not in sent
    assert "Connection: close" in succeeded(done) and done.stdout.endswith("b''\n")


def test_a_client_reconnects_after_each_body(box, api):
    script = f"{CURL} {BEARER} -d one {api.url} {api.url} -H 'Transfer-Encoding: chunked' -H 'Expect: 100-continue'"
    assert succeeded(box.sh(script, flags=define(box, api.address))) == "oneone" and api.connections == 2


@pytest.mark.parametrize("after, leave", [
    ("", "tls.close()"), ("", "tls.settimeout(0.1)\ntry: tls.unwrap()\nexcept OSError: pass"),
    (r"GET /next HTTP/1.1\r\n\r\n", "tls.close()")], ids=["closed", "tls-ended", "pipelined"])
def test_the_server_learns_that_a_request_was_cancelled(box, after, leave):
    def serve(tls):
        tls.recv(4096)
        box.write(box.ws / "asked")
        with contextlib.suppress(OSError):
            tls.recv(1)
        box.write(box.ws / "cancelled")

    with raw_tls_server(box, serve) as server:
        done = raw_client(box, server, rf"""
import time
def appears(name):
    return any(os.path.exists(name) or time.sleep(0.01) for _ in range(500))
tls.sendall(f"GET / HTTP/1.1\r\n{{login}}\r\n{after}".encode())
appears("asked")
{leave}
print(appears("cancelled"))""")
    assert succeeded(done) == "True\n"


def test_a_client_that_only_ends_its_output_gets_its_answer(box):
    def serve(connection):
        if REAL.encode() in read_to_end(connection):
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ndone")

    with TcpServer(serve) as server:
        code = CONNECT.replace("tls = context", "tls = plain  # ") + r"""
tls.settimeout(10); tls.sendall(f"GET / HTTP/1.1\r\n{login}\r\n".encode()); tls.shutdown(socket.SHUT_WR)
read_until("done")"""
        succeeded(box.run("python3", "-Sc", code, server.address, flags=define(box, server.address)))


def test_large_bodies_pass_both_ways_and_through_socks(box, api):
    script = (f'head -c 20000000 /dev/urandom >sent; {CURL} {BEARER} --socks5 "${{https_proxy#*//}}" -T sent '
              f"{api.url} -o back && cmp sent back")
    succeeded(box.sh(script, flags=define(box, api.address)))


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_response_is_streamed_and_one_that_was_cut_off_looks_it(box, is_cut):
    def serve(tls):
        tls.recv(4096)
        tls.sendall(b"HTTP/1.1 200 OK\r\n\r\nfirst")
        while not (box.ws / "seen").exists() and not stopped.wait(0.01):
            pass
        tls.sendall(b"second")
        tls.close() if is_cut else tls.unwrap()

    stopped = threading.Event()
    with raw_tls_server(box, serve) as server:
        done = raw_client(box, server, r"""
tls.sendall(f"GET / HTTP/1.1\r\n{login}\r\n".encode())
read_until("first"); open("seen", "w"); read_until("second"); print(tls.recv(1))""")
        stopped.set()
    assert "EOF" in done.stderr if is_cut else done.stdout == "b''\n", done.stderr


def test_a_websocket_logs_in(box):
    def serve(tls):
        head = tls.recv(4096).decode()
        assert REAL in head and "Upgrade: websocket" in head
        tls.sendall(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nready")
        tls.sendall(tls.recv(4096).upper())

    with raw_tls_server(box, serve) as server:
        succeeded(raw_client(box, server, r"""
tls.sendall(f"GET / HTTP/1.1\r\n{login}Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n".encode())
read_until("ready"); tls.sendall(b"\0frame"); read_until("\0FRAME")"""))


def test_a_program_that_does_not_trust_the_authority_is_explained(box, api):
    done = box.sh(f"{CURL} --cacert {api.certificate} {api.url}; sleep 0.1", flags=define(box, api.address))
    assert "trust the certificates in $SSL_CERT_FILE" in done.stderr and api.requests == []
