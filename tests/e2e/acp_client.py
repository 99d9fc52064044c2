"""A bare client of `cordon acp` that plays both the editor and the agent.

The agent's process is `cat`. Whatever the editor sends comes back as the agent's own message, and so do cordon's
replies to the agent.
"""
import itertools
import json
import subprocess

from mcp_client import Lines, announced_session


class Editor(Lines):
    def __init__(self, box, *flags, **options):
        super().__init__(box.start(box.program, "acp", *flags, "--", "cat", stdin=subprocess.PIPE, **options))
        self.session = announced_session(self.process)
        self._ids = itertools.count(1)
        # The option that the person picks.
        self.choice = "reject_once"
        self.asked, self.updates = [], []
        self.ask_agent("initialize", {"protocolVersion": 1}, protocolVersion=1, clientCapabilities={})
        self.new_session("main", box.ws)

    def send(self, **message):
        self.send_text(json.dumps({"jsonrpc": "2.0", **message}) + "\n")

    def next_message(self):
        """Takes one message, and deals with it if it is a question or an update."""
        message = self.receive()
        if message.get("method") == "session/update":
            self.updates.append(message["params"]["update"])
        elif message.get("method") == "session/request_permission":
            self.asked.append(message["params"])
            option = next(option for option in message["params"]["options"] if option["optionId"] == self.choice)
            self.send(id=message["id"], result={"outcome": {"outcome": "selected", "optionId": option["optionId"]}})
        return message

    def wait_for(self, number):
        while (message := self.next_message()).get("id") != number:
            pass
        return message

    def exchange(self, method, **params):
        self.send(id=(number := f"test-{next(self._ids)}"), method=method, params=params)
        return self.wait_for(number)

    def ask_agent(self, method, result, **params):
        """A request from the editor, which the agent answers with `result`."""
        number = self.exchange(method, **params)["id"]
        self.send(id=number, result=result)
        assert self.wait_for(number)["result"] == result

    def new_session(self, name, directory):
        self.ask_agent("session/new", {"sessionId": name}, cwd=str(directory), mcpServers=[])

    def request(self, method, session="main", **params):
        """The response to a request from the agent."""
        return self.exchange(method, sessionId=session, **params)

    def finish(self, terminal, session="main"):
        self.request("terminal/wait_for_exit", session, **terminal)
        ended = self.request("terminal/output", session, **terminal)["result"]
        self.request("terminal/release", session, **terminal)
        return ended

    def run(self, command, session="main", **params):
        return self.finish(self.request("terminal/create", session, command=command, **params)["result"], session)
