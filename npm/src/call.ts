import { checkArgv } from "./checks.js";
import type { Connection } from "./connection.js";
import type { CallOptions, CommandOptions, OutputHandler } from "./options.js";
import type { CallParams, Methods, Notice, RunParams } from "./protocol.js";
import { type CommandResult, CordonError, type Question } from "./results.js";
import { grantFields } from "./settings.js";

const inputPieceBytes = 256 << 10;
/** Well below what cordon sends before it waits for one. */
const receiptBytes = 128 << 10;

interface Listeners extends Pick<CallOptions, "signal" | "onQuestion"> {
  onOutput?: OutputHandler;
  onStarted?: () => void;
}

/** One request, with its output, input and questions. */
export class Call<Name extends keyof Methods> {
  readonly result: Promise<Methods[Name][1]>;
  readonly #id: number;
  readonly #connection: Connection;
  readonly #listeners: Listeners;
  /** Why this side has ended the call, which is then what it rejects with. */
  #abandoned?: { reason: unknown };
  #question?: AbortController;
  #takenBytes = 0;

  constructor(connection: Connection, method: Name, params: Methods[Name][0], listeners: Listeners) {
    const { signal } = listeners;
    signal?.throwIfAborted();
    this.#connection = connection;
    this.#listeners = listeners;
    const { id, result } = connection.request(method, params, (notice) => {
      this.#take(notice).catch((error) => this.#abandon(error));
    });
    this.#id = id;
    const abort = () => this.#abandon(signal?.reason);
    signal?.addEventListener("abort", abort);
    this.result = result.finally(() => {
      signal?.removeEventListener("abort", abort);
      this.#question?.abort();
      if (this.#abandoned) throw this.#abandoned.reason;
    });
  }

  cancel(): void {
    this.#question?.abort();
    this.#connection.notify({ method: "cancel", params: { call: this.#id } });
  }

  /** False if the command ended first. One write must have resolved before the next. */
  async write(data: string | Uint8Array): Promise<boolean> {
    const bytes = toBuffer(data);
    for (let at = 0; at < bytes.length; at += inputPieceBytes) {
      if (!(await this.#input(bytes.toString("base64", at, at + inputPieceBytes)))) return false;
    }
    return true;
  }

  endInput(): Promise<boolean> {
    return this.#input("");
  }

  async #input(bytes: string): Promise<boolean> {
    return (await this.#connection.request("input", { call: this.#id, bytes }).result).written;
  }

  #abandon(reason: unknown): void {
    this.#abandoned ??= { reason };
    this.cancel();
  }

  async #take({ method, params }: Notice): Promise<void> {
    if (this.#abandoned) return;
    if (method === "started") this.#listeners.onStarted?.();
    if (method === "withdrawn") this.#question?.abort();
    if (method === "question") await this.#answer(params.question);
    if (method !== "output") return;
    const bytes = Buffer.from(params.bytes, "base64");
    await this.#listeners.onOutput?.(params.stream, bytes);
    this.#takenBytes += bytes.length;
    if (this.#takenBytes < receiptBytes) return;
    this.#connection.notify({ method: "taken", params: { call: this.#id, bytes: this.#takenBytes } });
    this.#takenBytes = 0;
  }

  async #answer(question: Question): Promise<void> {
    const {
      id,
      answers: [...offered],
    } = question;
    const { onQuestion = () => "pass" as const } = this.#listeners;
    const open = new AbortController();
    this.#question = open;
    try {
      const given = await onQuestion(question, open.signal);
      if (!["allow", "session", "project", "deny", "pass"].includes(given))
        throw new CordonError(
          "USAGE",
          "'onQuestion' must return 'allow', 'session', 'project', 'deny' or 'pass'",
        );
      const answer = given === "pass" || offered.includes(given) ? given : "allow";
      if (open.signal.aborted) return;
      this.#question = undefined;
      this.#connection.notify({ method: "answer", params: { call: this.#id, question: id, answer } });
    } catch (error) {
      if (!open.signal.aborted) throw error;
    }
  }
}

export function toBuffer(data: string | Uint8Array): Buffer {
  return typeof data === "string"
    ? Buffer.from(data)
    : Buffer.from(data.buffer, data.byteOffset, data.length);
}

export function callParams(options: CallOptions): CallParams {
  const grants = Object.entries(grantFields).map(([name, field]) => [
    field,
    options[name as keyof typeof grantFields]?.map(String),
  ]);
  return { ...Object.fromEntries(grants), escalate: options.escalate, justification: options.justification };
}

/** A string is shell code. */
export function runParams(command: string | readonly string[], options: CommandOptions): RunParams {
  const { cwd, addEnv = {}, timeout, keepRunning, keep, input, onOutput } = options;
  return {
    ...callParams(options),
    ...(typeof command === "string" ? { script: command } : { argv: checkArgv(command) }),
    cwd,
    variables: Object.entries(addEnv).flatMap(([name, value]) =>
      value === undefined ? [] : `${name}=${value}`,
    ),
    timeout_ms: timeout && Math.ceil(timeout * 1000),
    keep_running: keepRunning,
    keep,
    stdin: input !== undefined,
    streams: onOutput !== undefined,
  };
}

export function runToEnd(
  connection: Connection,
  params: RunParams,
  options: CommandOptions,
): Promise<CommandResult> {
  const call = new Call(connection, "run", params, options);
  // A command need not read its input, and the result has any other failure.
  if (options.input !== undefined)
    call
      .write(options.input)
      .then(() => call.endInput())
      .catch(() => {});
  return call.result;
}
