// `cordon acp`, with the official SDK on both sides. tests/e2e/test_acp.py runs this file.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { test } from "node:test";
import { Box, until } from "./box.js";
import { Editor } from "./editor.js";

const marker = /\[sandbox: file access denied under workspace-write mode\]/;
const rejected = /the user rejected escalating this command to/;

test("the agent can write its workspace and its state, and nothing else", async (t) => {
  const box = new Box(t);
  const editor = await Editor.open(box);
  await editor.order({ writeItself: `${box.ws}/new` });
  await editor.order({ writeItself: "$STATE/history" });
  await assert.rejects(editor.order({ writeItself: `${box.out}/new` }));
  await assert.rejects(editor.order({ writeItself: `${box.home}/.local/state/cordon/new` }));
  assert.ok(existsSync(`${box.home}/.local/state/cordon-agents/node/history`));
  await until(() => editor.stderr.includes(`${box.out}/new`), "the refusal to be told");

  const reader = await Editor.open(box, ["--mode=read-only", `--agent-state=${box.home}/.agent`]);
  await reader.order({ writeItself: `${box.home}/.agent/history` });
  await assert.rejects(reader.order({ writeItself: `${box.ws}/second` }));
  assert.deepEqual([readdirSync(box.ws), readdirSync(box.out)], [["new"], []]);
});

test("a refused file request is put to the person: rejection, no answer, one grant, a kept grant", async (t) => {
  const box = new Box(t);
  const editor = await Editor.open(box);
  const path = `${box.out}/notes`;
  symlinkSync(path, `${box.ws}/link`);
  editor.replies.push("reject_once", "cancelled", "error", "unknown option");
  await assert.rejects(editor.write(`${box.ws}/link`, "```\nbold"), { message: rejected });
  await assert.rejects(editor.write(path), { message: marker, data: { code: "APPROVAL_CANCELLED" } });
  await assert.rejects(editor.write(path), { data: { code: "APPROVAL_UNAVAILABLE" } });
  await assert.rejects(editor.write(path), { data: { code: "APPROVAL_UNAVAILABLE" } });
  assert.deepEqual(readdirSync(box.out), []);
  assert.ok(editor.asked[0].toolCall.title?.includes(path));
  assert.match(JSON.stringify(editor.asked[0].toolCall.content), /"````\\n.*bold/);

  editor.replies.push("allow_once", "allow_always");
  for (const content of ["once", "kept", "unasked"]) {
    await editor.write(path, content);
    assert.equal(readFileSync(path, "utf8"), content);
  }
  assert.deepEqual(editor.decisions(), [
    "rejected",
    "cancelled",
    "unavailable",
    "unavailable",
    "allowed-once",
    "allowed-once",
  ]);
  assert.doesNotMatch(editor.stdout, /"method":"fs\//);
});

test("a command that fails after a refusal is retried once, if the person allows it", async (t) => {
  const box = new Box(t);
  const editor = await Editor.open(box);
  const command = `echo run >>runs; echo made >${box.out}/kept`;
  writeFileSync(`${box.out}/kept`, "old");
  editor.replies.push("reject_once", "allow_once", "allow_once");
  const refused = await editor.run(command);
  assert.equal(refused.exitCode, 1);
  for (const text of [marker, rejected]) assert.match(refused.output, text);
  assert.equal(readFileSync(`${box.out}/kept`, "utf8"), "old");

  assert.equal((await editor.run(command)).exitCode, 0);
  assert.equal(readFileSync(`${box.out}/kept`, "utf8"), "made\n");
  assert.equal((await editor.run(`${command} && touch ${box.out}/second`)).exitCode, 1);
  assert.deepEqual(
    [readdirSync(box.out), readFileSync(`${box.ws}/runs`, "utf8")],
    [["kept"], "run\n".repeat(5)],
  );
  assert.deepEqual(editor.decisions(), ["rejected", "allowed-once", "allowed-once"]);
  assert.doesNotMatch(editor.stdout, /"method":"terminal\//);
});

test("nobody is asked where the policy says never, nor for cordon's own files", async (t) => {
  const box = new Box(t);
  const editor = await Editor.open(box);
  await assert.rejects(editor.write(`${box.home}/.local/state/cordon/new`), { message: marker });
  box.configure('approval = "never"');
  const strict = await Editor.open(box, [`--hide=${box.out}`]);
  writeFileSync(`${box.out}/secret`, "secret");
  await assert.rejects(strict.read(`${box.out}/secret`), { message: marker });
  await assert.rejects(strict.read(`/proc/${strict.child.pid}/environ`));
  assert.match((await strict.run(`touch ${box.home}/new`)).output, marker);
  assert.deepEqual([editor.asked, strict.asked], [[], []]);
});

test("a cancelled turn, a cancelled request and a killed terminal each end their question", async (t) => {
  const box = new Box(t);
  const editor = await Editor.open(box);
  editor.replies.push("silence", "silence", "silence");
  const cancellations = [
    () => editor.agent.notify("session/cancel", { sessionId: editor.sessionId }),
    () => editor.order({ cancelLastRequest: true }),
  ];
  for (const [before, cancel] of cancellations.entries()) {
    const refused = assert.rejects(editor.write(`${box.out}/new`), { code: -32800 });
    await until(() => editor.asked.length > before, "the question");
    await cancel();
    await refused;
  }
  const terminal = await editor.start(`touch ${box.out}/new`);
  await until(() => editor.asked.length === 3, "the question");
  await editor.request("terminal/kill", terminal);
  assert.equal((await editor.finish(terminal)).exitCode, 1);
  assert.deepEqual([editor.decisions(), readdirSync(box.out)], [Array(3).fill("cancelled"), []]);
});

test("files are served however they were saved", async (t) => {
  const box = new Box(t);
  const editor = await Editor.open(box);
  const path = `${box.ws}/new dir/é.txt`;
  await editor.write(path, "one\r\ntwo\r\nthree");
  assert.equal(await editor.read(path), "one\r\ntwo\r\nthree");
  assert.equal(await editor.read(path, { line: 2, limit: 1 }), "two\r\n");
  assert.deepEqual([await editor.read(path, { line: 9 }), await editor.read(path, { limit: 0 })], ["", ""]);

  for (const encoding of ["utf8", "utf16le"] as const) {
    writeFileSync(path, "\ufeffé", encoding);
    await editor.write(path, `${await editor.read(path)}!`);
    assert.equal(readFileSync(path, encoding), "\ufeffé!");
  }
  writeFileSync(path, "café", "latin1");
  await assert.rejects(editor.write(path, await editor.read(path)), { data: { code: "FS_NOT_TEXT" } });
  assert.equal(readFileSync(path, "latin1"), "café");
  writeFileSync(path, `${"x".repeat(1 << 20)}\n`.repeat(17));
  await assert.rejects(editor.read(path), { data: { code: "FS_TOO_LARGE" } });
});

test("terminals take arguments, variables, a directory and a limit, and show in the editor as text", async (t) => {
  const box = new Box(t);
  const editor = await Editor.open(box);
  const args = ["-c", 'echo "$0 $NAME $PWD" >&2', "$(a b)"];
  const { output } = await editor.run("sh", { args, env: [{ name: "NAME", value: "it's" }], cwd: box.out });
  assert.equal(output, `$(a b) it's ${box.out}\n`);
  assert.deepEqual(await editor.run("printf aééé", { outputByteLimit: 5 }), {
    exitCode: 0,
    signal: null,
    output: "éé",
    truncated: true,
  });

  const terminal = await editor.start("echo early; touch up; exec sleep 600");
  const content = [{ type: "terminal", ...terminal }];
  const update = { sessionUpdate: "tool_call", toolCallId: "call", title: "Run", content };
  await editor.order({ notify: "session/update", params: { sessionId: editor.sessionId, update } });
  await until(() => existsSync(`${box.ws}/up`), "the command to start");
  await editor.request("terminal/kill", terminal);
  assert.equal((await editor.finish(terminal)).signal, "SIGTERM");
  assert.deepEqual(editor.updates.at(-1), {
    sessionUpdate: "tool_call_update",
    toolCallId: "call",
    content: [{ type: "content", content: { type: "text", text: "```\nearly\n```" } }],
  });
  assert.ok(!editor.stdout.includes('"type":"terminal"'));
  await assert.rejects(editor.request("terminal/output", terminal), { code: -32002 });
});

test("a bad request gets an error that names the cause", async (t) => {
  const box = new Box(t);
  const editor = await Editor.open(box);
  const cases: [string, object, number, RegExp][] = [
    ["fs/read_text_file", { path: "relative" }, -32602, /absolute/],
    ["fs/read_text_file", { path: `${box.ws}/absent` }, -32002, /absent/],
    ["fs/read_text_file", { path: `${box.ws}/a`, line: -1 }, -32602, /line/],
    ["fs/write_text_file", { path: `${box.ws}/a` }, -32602, /content/],
    ["fs/delete", { path: box.out }, -32601, /sandbox/],
    ["terminal/create", { command: "true", args: [1] }, -32602, /args/],
    ["terminal/create", { command: "true", env: [{ name: "A;B", value: "" }] }, -32602, /A;B/],
    ["terminal/create", { command: "true", cwd: `${box.ws}/absent` }, -32602, /absent/],
    ["terminal/kill", { terminalId: "unknown" }, -32002, /unknown/],
  ];
  for (const [method, params, code, message] of cases) {
    await assert.rejects(editor.request(method, params), { code, message });
  }
  assert.deepEqual(readdirSync(box.ws), []);
});

test("other messages pass byte for byte, and none can carry a file request along", async (t) => {
  const editor = await Editor.open(new Box(t));
  const _meta = { image: "x".repeat(9 << 20) };
  const introduction = await editor.initialize(_meta);
  assert.deepEqual(introduction._meta, _meta);
  assert.deepEqual(
    introduction.authMethods?.map(({ id }) => id),
    ["key"],
  );

  await editor.prompt('{"half of a character": "\ud83d"}');

  const odd = '{ "params": {"n": 1.50, "s": "\\u00e9:\\ud83d"}, "method": "_own", "jsonrpc": "2.0" }\n';
  const request = '{"jsonrpc":"2.0","id":1,"method":"fs/write_text_file","params":{}}';
  const doubtful = [
    "a banner",
    `[${request}]`,
    '{"jsonrpc":"2.0","method":"fs/write_text_file","method":"_own"}',
    '{"jsonrpc":"2.0","method":"_own","Method":"fs/write_text_file"}',
    `{"jsonrpc":"2.0","method":"_own","params":\r${request}\r}`,
  ];
  await editor.order({ print: `${odd}${doubtful.join("\n")}\n` });
  assert.ok(editor.stdout.includes(odd));
  const arrived = editor.stdout
    .split(odd)[1]
    .split(/[\r\n]/)
    .slice(0, 3);
  const plain = '{"jsonrpc":"2.0","method":"_own"';
  assert.deepEqual(arrived, [`${plain}}`, `${plain}}`, `${plain},"params":${request}}`]);
});

test("the SDK's example agent runs a whole turn, with its own permission request", async (t) => {
  const example = resolve("node_modules/@agentclientprotocol/sdk/dist/examples/agent.js");
  const editor = await Editor.open(new Box(t), [], [process.execPath, example]);
  editor.replies.push("allow_once");
  assert.equal((await editor.prompt("Hello")).stopReason, "end_turn");
  assert.deepEqual([editor.asked.length, editor.decisions()], [1, []]);
  editor.child.stdin.end();
  assert.deepEqual(await editor.exit, [0, null]);
});

const endings: Record<string, [(editor: Editor) => unknown, unknown[]]> = {
  "the agent crashes": [
    (editor) => assert.rejects(editor.order({ exit: 9 }), /the agent has ended/),
    [9, null],
  ],
  "the editor crashes": [({ child }) => child.stdio.map((stream) => stream?.destroy()), [0, null]],
  "cordon is told to end": [({ child }) => child.kill("SIGTERM"), [0, null]],
  "cordon is killed": [({ child }) => child.kill("SIGKILL"), [null, "SIGKILL"]],
};

for (const [name, [end, exit]] of Object.entries(endings)) {
  test(`no process is left when ${name}`, async (t) => {
    const box = new Box(t);
    const editor = await Editor.open(box);
    await editor.order({ startChild: true });
    await editor.start("setsid sleep 600 & touch up; sleep 600");
    editor.replies.push("silence");
    editor.write(`${box.out}/new`).catch(() => {});
    await until(() => editor.asked.length > 0 && existsSync(`${box.ws}/up`), "the work to start");
    assert.ok(box.processes().length >= 5);

    await end(editor);
    assert.deepEqual(await editor.exit, exit);
    await until(() => box.processes().length === 0, "every process to end");
    assert.deepEqual(readdirSync(box.out), []);
  });
}

test("an agent that cannot start, or cannot be confined, is an error", async (t) => {
  const box = new Box(t);
  const absent = new Editor(box, [], ["no-such-agent"]);
  assert.deepEqual(await absent.exit, [127, null]);
  assert.match(absent.stderr, /no-such-agent: command not found/);
  const unconfined = new Editor(
    box,
    ["--backend=landlock", "--no-watch", "--allow-host=localhost"],
    ["touch", "ran"],
  );
  assert.deepEqual([await unconfined.exit, readdirSync(box.ws)], [[125, null], []]);
});
