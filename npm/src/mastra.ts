import { StringDecoder } from "node:string_decoder";
import { createTool } from "@mastra/core/tools";
import {
  type CommandResult,
  MastraSandbox,
  ProcessHandle,
  type ProcessInfo,
  type ProviderStatus,
  SandboxError,
  SandboxProcessManager,
  type SpawnProcessOptions,
} from "@mastra/core/workspace";
import { exitCodeOf, explain, modelTools, withNotices } from "./for-models.js";
import type { Job } from "./job.js";
import { CordonFilesystem } from "./mastra-files.js";
import type { SandboxOptions } from "./options.js";
import type { CordonError } from "./results.js";
import { Sandbox } from "./sandbox.js";

function rethrow(cause: unknown): never {
  throw new SandboxError(explain(cause), (cause as CordonError).code, { cause });
}

class Process extends ProcessHandle {
  exitCode: number | undefined;
  #job!: Job;
  #ending!: Promise<CommandResult>;
  #killed = false;

  constructor(
    readonly pid: string,
    options: SpawnProcessOptions,
  ) {
    super(options);
  }

  async begin(
    cordon: Sandbox,
    command: string,
    { cwd, env, timeout, stdinMode }: SpawnProcessOptions,
  ): Promise<void> {
    const started = Date.now();
    const decoders = { stdout: new StringDecoder("utf8"), stderr: new StringDecoder("utf8") };
    const emit = (stream: "stdout" | "stderr", text: string) => {
      if (text) stream === "stdout" ? this.emitStdout(text) : this.emitStderr(text);
    };
    this.#job = await cordon.start(command, {
      cwd,
      addEnv: env,
      timeout: timeout ? timeout / 1000 : undefined,
      stdin: stdinMode !== "ignore",
      onOutput: (stream, bytes) => emit(stream, decoders[stream].write(bytes)),
    });
    this.#ending = this.#job.result.then(
      (result) => {
        emit("stdout", decoders.stdout.end());
        emit("stderr", decoders.stderr.end());
        const notices = withNotices("", result.notices);
        emit("stderr", notices && this.stderr && !this.stderr.endsWith("\n") ? `\n${notices}` : notices);
        const exitCode = exitCodeOf(result);
        this.exitCode = exitCode;
        return {
          success: exitCode === 0,
          exitCode,
          stdout: this.stdout,
          stderr: this.stderr,
          executionTimeMs: Date.now() - started,
          timedOut: result.timed_out,
          killed: this.#killed || result.timed_out,
        };
      },
      (error) => {
        this.exitCode = -1;
        return rethrow(error);
      },
    );
    // Nobody need wait for a background process.
    this.#ending.catch(() => {});
  }

  override wait(): Promise<CommandResult> {
    return this.#ending;
  }

  async kill(): Promise<boolean> {
    if (this.exitCode !== undefined) return false;
    this.#killed = true;
    await this.#job.kill();
    return true;
  }

  sendStdin(data: string): Promise<void> {
    return this.#job.write(data).catch(rethrow);
  }

  override closeStdin(): Promise<void> {
    return this.#job.end().catch(rethrow);
  }
}

class Processes extends SandboxProcessManager<CordonSandbox> {
  #lastId = 0;

  override async spawn(command: string, options: SpawnProcessOptions = {}): Promise<ProcessHandle> {
    const process = new Process(`${++this.#lastId}`, options);
    await process.begin(this.sandbox.cordon, command, options).catch(rethrow);
    this._tracked.set(process.pid, process);
    return process;
  }

  override async list(): Promise<ProcessInfo[]> {
    return [...this._tracked.values()].map(({ pid, command, exitCode }) => ({
      pid,
      command,
      exitCode,
      running: exitCode === undefined,
    }));
  }

  async killAll(): Promise<void> {
    await Promise.all([...this._tracked.values()].map((process) => process.kill()));
  }
}

/** The `sandbox` of a Workspace. Give it `filesystem` too, so that the file tools have the same policy. */
export class CordonSandbox extends MastraSandbox {
  readonly id: string;
  readonly name = "cordon";
  readonly provider = "cordon";
  readonly filesystem: CordonFilesystem;
  declare readonly processes: Processes;
  status: ProviderStatus = "pending";

  static async create(options?: SandboxOptions): Promise<CordonSandbox> {
    return new CordonSandbox(await Sandbox.create(options));
  }

  constructor(readonly cordon: Sandbox) {
    super({ name: "cordon", processes: new Processes(), workingDirectory: cordon.workspace });
    this.id = cordon.session;
    this.filesystem = new CordonFilesystem(cordon);
    this.defaultCommandTimeout = cordon.description.timeout_ms;
  }

  /** `run_with_access`, `changes` and `undo`. The first suspends the agent for the user's approval. */
  tools(): Record<string, ReturnType<typeof createTool>> {
    const tools = modelTools(this.cordon).map(({ name, description, schema, needsApproval, run }) =>
      createTool({
        id: name,
        description,
        inputSchema: schema as never,
        requireApproval: needsApproval,
        execute: (input, context) => run(input, context?.abortSignal),
      }),
    );
    return Object.fromEntries(tools.map((tool) => [tool.id, tool])) as never;
  }

  override getInstructions(): string {
    return this.cordon.context;
  }

  override async start(): Promise<void> {}

  override stop(): Promise<void> {
    return this.processes.killAll();
  }

  override destroy(): Promise<void> {
    return this.close();
  }

  close(): Promise<void> {
    return this.cordon.close();
  }
}
