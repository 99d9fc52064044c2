"""A model that follows a script, behind the four APIs that the agents speak."""
import json
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Not 127.0.0.1, for which many clients go round the proxy.
ADDRESS = "10.99.0.1"
LAST_WORDS = "The script is over."
RESULT_TYPES = ("tool_result", "function_call_output", "custom_tool_call_output", "tool_search_output")


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects_in(inner)


def tool_results(request):
    turns = [request.get(key) for key in ("messages", "input", "contents")]
    return [each for each in objects_in(turns)
            if each.get("type") in RESULT_TYPES or each.get("role") == "tool" or "functionResponse" in each]


def offered_tools(request):
    """(namespace, name) of each, with those that a search has loaded."""
    loaded = [tool for result in tool_results(request) for tool in result.get("tools", [])]
    for tool in [*request.get("tools", []), *loaded]:
        for each in tool.get("tools") or tool.get("functionDeclarations") or [tool.get("function", tool)]:
            yield tool["name"] if "tools" in tool else None, each.get("name", each.get("type", ""))


def messages_api(turn, tool, arguments):
    if tool:
        opening = {"type": "tool_use", "id": f"toolu_{turn}", "name": tool[1], "input": {}}
        rest = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    else:
        opening, rest = {"type": "text", "text": ""}, {"type": "text_delta", "text": LAST_WORDS}
    tokens = {"input_tokens": 10, "output_tokens": 10}
    yield "message_start", {"message": {"id": f"msg_{turn}", "type": "message", "role": "assistant", "content": [],
                                        "model": "scripted", "usage": tokens}}
    yield "content_block_start", {"index": 0, "content_block": opening}
    yield "content_block_delta", {"index": 0, "delta": rest}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"usage": tokens, "delta": {"stop_reason": "tool_use" if tool else "end_turn"}}
    yield "message_stop", {}


def responses_api(turn, tool, arguments):
    item = {"call_id": f"call_{turn}"}
    if not tool:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": LAST_WORDS}]}
    elif tool[1] == "tool_search":
        item.update(type="tool_search_call", execution="client", arguments=arguments)
    elif isinstance(arguments, str):
        item.update(type="custom_tool_call", name=tool[1], input=arguments)
    else:
        item.update(type="function_call", namespace=tool[0], name=tool[1], arguments=json.dumps(arguments))
    yield "response.created", {"response": {"id": f"resp_{turn}"}}
    yield "response.output_item.done", {"output_index": 0, "item": item}
    yield "response.completed", {"response": {"id": f"resp_{turn}"}}


def completions_api(turn, tool, arguments):
    said = {"content": LAST_WORDS}
    if tool:
        function = {"name": tool[1], "arguments": json.dumps(arguments)}
        said = {"tool_calls": [{"index": 0, "type": "function", "id": f"call_{turn}", "function": function}]}
    for choice in ({"delta": {"role": "assistant", **said}},
                   {"delta": {}, "finish_reason": "tool_calls" if tool else "stop"}):
        yield None, {"id": f"chat_{turn}", "model": "scripted", "created": 0, "choices": [{"index": 0, **choice}]}
    yield None, "[DONE]"


def gemini_api(_, tool, arguments):
    part = {"functionCall": {"name": tool[1], "args": arguments}} if tool else {"text": LAST_WORDS}
    yield None, {"candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": [part]}}]}


APIS = {"/messages": messages_api, "/responses": responses_api, "/completions": completions_api,
        ":streamGenerateContent": gemini_api}


def event(name, data):
    if name:
        return f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n"
    return f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"


class Requests(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.headers.append(str(self.headers))
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = next((api for end, api in APIS.items() if self.path.partition("?")[0].endswith(end)), None)
        if api is None:
            return self.send_error(404)
        body = "".join(event(*each) for each in api(*self.server.next_call(request))).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        self.send_error(404)

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    """`script` lists (pattern of a tool's name, arguments). Each call is made once the one before has its result."""

    def __init__(self, certificate=None):
        super().__init__((ADDRESS, 0), Requests)
        self.host = f"{ADDRESS}:{self.server_port}"
        self.url = f"{'https' if certificate else 'http'}://{self.host}"
        self.script, self.conversation, self.headers = [], {}, []
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_call(self, request):
        tools, turn = list(offered_tools(request)), len(tool_results(request))
        # One without tools is a side request, such as for a title.
        if tools:
            self.conversation = request
        if not tools or turn >= len(self.script):
            return turn, None, None
        pattern, arguments = self.script[turn]
        return turn, next((tool for tool in tools if re.fullmatch(pattern, tool[1])), (None, pattern)), arguments

    def results(self):
        return [json.dumps(result) for result in tool_results(self.conversation)]
