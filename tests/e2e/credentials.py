"""Servers that want a token, and boxes that have it as a credential."""
import base64
import json

from servers import GitServer, HttpServer, NpmRegistry, make_certificate

REAL = "ghp_TheRealValue4Tests0123456789abcdWXYZ"
CURL = "curl -qsS --max-time 20"
BEARER = '-H "Authorization: Bearer $TOKEN"'


def presented(request):
    """All of a request's headers, with a Basic login decoded."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    return str(request.headers) + (base64.b64decode(secret).decode() if scheme == "Basic" else "")


def got_the_value(server):
    return any(REAL in presented(request) + request.target + str(request.body) for request in server.requests)


class WantsToken:
    def respond(self, request):
        if REAL in presented(request):
            return super().respond(request)
        return 401, {"WWW-Authenticate": 'Basic realm="test"'}, b"unauthorized"


class Api(WantsToken, HttpServer):
    pass


class PrivateGit(WantsToken, GitServer):
    pass


class PrivateRegistry(WantsToken, NpmRegistry):
    pass


class AsUpstreamProxy:
    """Answers for every host, so that a test can use a service's real name without reaching it."""

    def speak_http(self, connection):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += connection.recv(1) or b"\r\n\r\n"
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        super().speak_http(connection)


def trusted_certificate(box, **options):
    path = make_certificate(box.out, **options)
    box.env["SSL_CERT_FILE"] = str(path)
    return path


def define(box, *hosts, more="", **keys):
    """Defines the credential `test`, whose value cordon finds in $TOKEN, and returns the flags that use it."""
    box.env["TOKEN"] = REAL
    lines = [f"{key} = {json.dumps(value, default=str)}"
             for key, value in {"variable": "TOKEN", "hosts": hosts, **keys}.items()]
    box.configure("\n".join([more, "[credentials.test]", *lines]))
    return ["--credential", "test", *(word for host in hosts for word in ("--allow-host", host))]
