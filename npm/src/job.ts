import { Readable } from "node:stream";
import { Call } from "./call.js";
import { checkValue } from "./checks.js";
import type { Connection } from "./connection.js";
import type { JobOptions } from "./options.js";
import type { RunParams } from "./protocol.js";
import { type CommandResult, CordonError } from "./results.js";

class Output extends Readable {
  #waiting: (() => void)[] = [];

  /** Resolves when the reader has room for more. */
  add(bytes: Buffer): Promise<void> | undefined {
    return this.destroyed || this.push(bytes)
      ? undefined
      : new Promise((resolve) => this.#waiting.push(resolve));
  }

  override _read(): void {
    for (const resume of this.#waiting.splice(0)) resume();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this._read();
    done(error);
  }
}

/** A command in the background. Like a child process, it keeps Node.js running. */
export class Job {
  /** Empty if there is an `onOutput`. With about 1 MiB unread, the command is held back. */
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Resolves when the command has ended, with all its processes. */
  readonly result: Promise<CommandResult>;
  readonly #call: Call<"run">;
  #takesInput: boolean;
  #written: Promise<unknown> = Promise.resolve();

  /** @internal */
  static start(connection: Connection, params: RunParams, options: JobOptions): Promise<Job> {
    return new Promise((resolve, reject) => {
      const job: Job = new Job(connection, params, options, () => resolve(job));
      job.result.then(() => resolve(job), reject);
    });
  }

  private constructor(connection: Connection, params: RunParams, options: JobOptions, onStarted: () => void) {
    const streams = { stdout: new Output(), stderr: new Output() };
    const { stdin, terminal, onOutput = (stream, bytes) => streams[stream].add(bytes) } = options;
    const timeout_ms = params.timeout_ms ?? 0;
    this.#call = new Call(
      connection,
      "run",
      { ...params, job: true, streams: true, stdin, terminal, timeout_ms },
      { ...options, onOutput, onStarted },
    );
    this.#takesInput = Boolean(stdin || terminal);
    this.stdout = streams.stdout;
    this.stderr = streams.stderr;
    this.result = this.#call.result.finally(() => {
      for (const stream of Object.values(streams)) stream.push(null);
    });
  }

  /** Resolves when the command has room for it. Needs `stdin` or `terminal`. */
  async write(data: string | Uint8Array): Promise<void> {
    checkValue("data", "bytes", data);
    if (!this.#takesInput) throw new CordonError("USAGE", "the job's input is closed");
    if (!(await this.#inTurn(() => this.#call.write(data))))
      throw new CordonError("TERMINAL_CLOSED", "the job has ended and takes no input");
  }

  /** Closes the input, after what has been written. On a terminal, write Ctrl-D instead. */
  async end(): Promise<void> {
    if (!this.#takesInput) return;
    this.#takesInput = false;
    await this.#inTurn(() => this.#call.endInput());
  }

  /** Sends TERM and then KILL to all its processes, and resolves when they have ended. */
  async kill(): Promise<void> {
    this.#call.cancel();
    await this.result.catch(() => {});
  }

  #inTurn(send: () => Promise<boolean>): Promise<boolean> {
    const sent = this.#written.then(send);
    this.#written = sent.catch(() => {});
    return sent;
  }
}
