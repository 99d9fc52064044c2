import assert from "node:assert/strict";
import { type ChildProcessWithoutNullStreams, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import type { Order } from "./agent.js";
import type { Box } from "./box.js";

type Reply = acp.PermissionOptionKind | "cancelled" | "error" | "unknown option" | "silence";

/** An editor made with the ACP SDK, which starts an agent through `cordon acp`, found in PATH. */
export class Editor {
  readonly child: ChildProcessWithoutNullStreams;
  readonly agent: acp.ClientContext;
  readonly exit: Promise<unknown[]>;
  /** What the person will answer, in order. */
  readonly replies: Reply[] = [];
  readonly asked: acp.RequestPermissionRequest[] = [];
  readonly updates: acp.SessionUpdate[] = [];
  /** All that cordon printed. */
  stdout = "";
  stderr = "";
  sessionId = "";

  constructor(box: Box, flags: string[] = [], agent = [process.execPath, resolve("agent.js")]) {
    this.child = spawn("cordon", ["acp", ...flags, "--", ...agent], { cwd: box.ws });
    this.exit = once(this.child, "close");
    const { stdin, stdout, stderr } = this.child;
    stdin.on("error", () => {});
    const stream = acp.ndJsonStream(
      Writable.toWeb(stdin),
      Readable.toWeb(stdout) as ReadableStream<Uint8Array>,
    );
    stdout.on("data", (bytes) => {
      this.stdout += bytes;
    });
    stderr.on("data", (bytes) => {
      this.stderr += bytes;
    });
    this.agent = acp
      .client({ name: "editor" })
      .onRequest("session/request_permission", ({ params }) => this.answer(params))
      .onNotification("session/update", ({ params }) => void this.updates.push(params.update))
      .connect(stream).agent;
  }

  static async open(box: Box, flags?: string[], agent?: string[]): Promise<Editor> {
    const editor = new Editor(box, flags, agent);
    await editor.initialize();
    ({ sessionId: editor.sessionId } = await editor.agent.request("session/new", {
      cwd: box.ws,
      mcpServers: [],
    }));
    return editor;
  }

  initialize(_meta?: Record<string, unknown>): Promise<acp.InitializeResponse> {
    const clientCapabilities = { fs: { readTextFile: true, writeTextFile: true }, terminal: true };
    return this.agent.request("initialize", {
      protocolVersion: acp.PROTOCOL_VERSION,
      clientCapabilities,
      _meta,
    });
  }

  private async answer(request: acp.RequestPermissionRequest): Promise<acp.RequestPermissionResponse> {
    this.asked.push(request);
    const reply = this.replies.shift() ?? "error";
    if (reply === "silence") return new Promise(() => {});
    if (reply === "error") throw new Error("nobody is there");
    if (reply === "cancelled") return { outcome: { outcome: "cancelled" } };
    const optionId = request.options.find(({ kind }) => kind === reply)?.optionId ?? reply;
    return { outcome: { outcome: "selected", optionId } };
  }

  prompt(text: string) {
    return this.agent.request("session/prompt", {
      sessionId: this.sessionId,
      prompt: [{ type: "text", text }],
    });
  }

  /** Rejects with the error that the agent met. */
  async order<Result>(order: Order): Promise<Result> {
    const { _meta } = await this.prompt(JSON.stringify(order));
    if (_meta?.error) throw _meta.error;
    return _meta?.result as Result;
  }

  /** Has the agent send a request. */
  request<Result>(method: string, params: object): Promise<Result> {
    return this.order({ request: method, params: { sessionId: this.sessionId, ...params } });
  }

  write(path: string, content = "new") {
    return this.request("fs/write_text_file", { path, content });
  }

  async read(path: string, range: object = {}): Promise<string> {
    return (await this.request<acp.ReadTextFileResponse>("fs/read_text_file", { path, ...range })).content;
  }

  start(command: string, more: object = {}) {
    return this.request<acp.CreateTerminalResponse>("terminal/create", { command, ...more });
  }

  async finish(terminal: acp.CreateTerminalResponse) {
    const exit = await this.request<acp.WaitForTerminalExitResponse>("terminal/wait_for_exit", terminal);
    const { output, truncated, exitStatus } = await this.request<acp.TerminalOutputResponse>(
      "terminal/output",
      terminal,
    );
    assert.deepEqual(exitStatus, exit);
    await this.request("terminal/release", terminal);
    return { ...exit, output, truncated };
  }

  async run(command: string, more?: object) {
    return this.finish(await this.start(command, more));
  }

  /** The outcomes of the approvals in cordon's log. */
  decisions(): string[] {
    const id = /session (\S+)/.exec(this.stderr)?.[1] ?? "";
    const lines = `${execFileSync("cordon", ["session", "log", id, "--json"])}`.trim().split("\n");
    const events = lines.map((line) => JSON.parse(line));
    return events.filter(({ type }) => type === "approval/decided").map(({ outcome }) => outcome);
  }
}
