import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import type { Place } from "./options.js";
import { cannotStart, program } from "./program.js";
import type { Methods, Notice, Reply, Sent } from "./protocol.js";
import { CordonError } from "./results.js";

interface Pending {
  resolve(result: unknown): void;
  reject(error: unknown): void;
  onNotice?(notice: Notice): void;
}

/** One `cordon sdk` process. It ends, with all its commands, when its input does, and so with this process. */
export class Connection {
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #pending = new Map<number, Pending>();
  readonly #ended: Promise<void>;
  #lastId = 0;
  #failure?: CordonError;
  /** What cordon has said on stderr that is not passed on yet. */
  #said: string[] = [];
  #warns = false;

  constructor(kind: "model" | "run" | "steps", flags: string[], { cwd, env }: Place) {
    try {
      // A model's commands stay off this process's terminal, and out of reach of its Ctrl-C.
      this.#child = spawn(program, ["sdk", kind, "--json", ...flags], {
        cwd,
        env,
        detached: kind === "model",
      });
    } catch (cause) {
      throw cannotStart(cause, cwd);
    }
    const { stdin, stdout, stderr } = this.#child;
    this.#child.on("error", (cause) => {
      this.#failure ??= cannotStart(cause, cwd);
    });
    // So it is when this process has no descriptors left.
    if (!stdin) throw cannotStart(new Error("too many open files"));
    this.#ended = new Promise((resolve) =>
      this.#child.on("close", (status, signal) => resolve(this.#fail(signal ?? `status ${status}`))),
    );
    // The "close" event says what happened.
    stdin.on("error", () => {});
    let start = "";
    stdout.setEncoding("utf8").on("data", (piece: string) => {
      const lines = piece.split("\n");
      lines[0] = start + lines[0];
      start = lines.pop() ?? "";
      for (const line of lines) this.#receive(JSON.parse(line));
    });
    createInterface({ input: stderr }).on("line", (line) => {
      this.#said.push(line);
      if (this.#warns) this.passOnWarnings();
    });
  }

  /** From now on, what cordon says for a person is a warning of this process's. */
  passOnWarnings(): void {
    this.#warns = true;
    for (const line of this.#said.splice(0)) process.emitWarning(line);
  }

  request<Name extends keyof Methods>(
    method: Name,
    params: Methods[Name][0],
    onNotice?: (notice: Notice) => void,
  ): { id: number; result: Promise<Methods[Name][1]> } {
    const id = ++this.#lastId;
    const result = new Promise<unknown>((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      this.#write({ id, method, params });
      this.#pending.set(id, { resolve, reject, onNotice });
      if (this.#pending.size === 1) this.#hold("ref");
    });
    return { id, result: result as Promise<Methods[Name][1]> };
  }

  notify(message: Sent): void {
    if (!this.#failure) this.#write(message);
  }

  /** Resolves when cordon and its commands have ended. */
  close(): Promise<void> {
    this.#failure ??= new CordonError("CANCELLED", "the sandbox is closed");
    this.#hold("ref");
    this.#child.stdin.end();
    return this.#ended;
  }

  #write(message: object): void {
    // Half a surrogate pair, which a model can write, is an escape that has no UTF-8.
    const line = JSON.stringify({ jsonrpc: "2.0", ...message }).replace(
      /\\(?:\\|(ud[89a-f]..))/g,
      (found, half) => (half ? "\ufffd" : found),
    );
    this.#child.stdin.write(`${line}\n`);
  }

  #hold(how: "ref" | "unref"): void {
    this.#child[how]();
    for (const stream of this.#child.stdio) (stream as Socket | null)?.[how]();
  }

  #receive(message: Notice | Reply): void {
    if ("method" in message) {
      this.#pending.get(message.params.call)?.onNotice?.(message);
      return;
    }
    const { id, result, error } = message;
    const code = typeof error?.code === "string" ? error.code : (error?.data ?? "USAGE");
    const failure = error && new CordonError(code, error.message);
    if (id === undefined) {
      this.#failure ??= failure;
      return;
    }
    const pending = this.#pending.get(id);
    this.#pending.delete(id);
    if (this.#pending.size === 0 && !this.#failure) this.#hold("unref");
    failure ? pending?.reject(failure) : pending?.resolve(result);
  }

  #fail(ending: string): void {
    const message = [`cordon has ended (${ending}), and its commands with it`, ...this.#said].join("; ");
    this.#failure ??= new CordonError("SANDBOX_UNAVAILABLE", message);
    for (const pending of this.#pending.values()) pending.reject(this.#failure);
    this.#pending.clear();
  }
}
