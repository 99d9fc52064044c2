import { Call, callParams, runParams, runToEnd, toBuffer } from "./call.js";
import { checkArgv, checkOptions, checkValue, toFlags } from "./checks.js";
import { Connection } from "./connection.js";
import { Job } from "./job.js";
import type { CallOptions, CommandOptions, JobOptions, QuestionHandler, SandboxOptions } from "./options.js";
import type { Description, FileAnswer } from "./protocol.js";
import {
  type CommandResult,
  CordonError,
  type DirectoryEntry,
  FileError,
  type FileInfo,
  type FileResult,
} from "./results.js";
import { Steps } from "./steps.js";

const maxFileBytes = 48 << 20;

/**
 * Runs a model's commands and file operations under one policy, in one session, over one connection to cordon.
 * Calls may overlap. While idle it does not keep Node.js running, and nothing that it started outlives Node.js.
 *
 * A relative path starts at the workspace. A file operation that is refused or fails rejects with a FileError.
 */
export class Sandbox extends Steps {
  /** For `cordon session log`, and for the option `session`. */
  readonly session: string;
  readonly workspace: string;
  /** The policy that it started with, as a message for a model. */
  readonly context: string;
  /** @internal The tool with which a model can ask for more, once an adapter has handed one out. */
  retryTool?: string;

  static async create({ cwd, env, onQuestion, ...flags }: SandboxOptions = {}): Promise<Sandbox> {
    checkOptions("call", { onQuestion });
    const connection = new Connection("model", toFlags("sandbox", flags), { cwd, env });
    const description = await connection.request("describe", {}).result.catch(async (error) => {
      await connection.close();
      throw error;
    });
    connection.passOnWarnings();
    return new Sandbox(connection, description, onQuestion);
  }

  private constructor(
    connection: Connection,
    /** @internal */
    readonly description: Description,
    readonly onQuestion?: QuestionHandler,
  ) {
    super(connection);
    this.session = description.session;
    this.workspace = description.workspace;
    this.context = description.context;
  }

  /** Runs a program to its end. The result has the first 16 MiB of each stream. */
  async run(argv: readonly string[], options: CommandOptions = {}): Promise<CommandResult> {
    return this.#run(checkArgv(argv), { ...options, keep: options.keep ?? "start" });
  }

  /** Runs shell code to its end. The result has the last 64 kB of each stream. */
  async shell(script: string, options: CommandOptions = {}): Promise<CommandResult> {
    checkValue("script", "string", script);
    return this.#run(script, { ...options, keep: options.keep ?? "end" });
  }

  /** Starts shell code or a program in the background, and resolves once it runs. Up to 128 can at once. */
  async start(command: string | readonly string[], options: JobOptions = {}): Promise<Job> {
    checkOptions("job", options);
    const params = { ...runParams(command, options), retry_tool: this.retryTool };
    return Job.start(this.connection, params, this.#asking(options));
  }

  /** Up to 48 MiB. */
  async readFile(path: string, options?: CallOptions): Promise<Buffer> {
    return Buffer.from((await this.#file(["read", path], options)).bytes, "base64");
  }

  /** Up to 48 MiB. Like all that make a file, it makes the missing parents. */
  writeFile(path: string, data: string | Uint8Array, options?: CallOptions): Promise<FileResult> {
    return this.#file(["write", path], options, data ?? null);
  }

  appendFile(path: string, data: string | Uint8Array, options?: CallOptions): Promise<FileResult> {
    return this.#file(["append", path], options, data ?? null);
  }

  /** Replaces text that occurs once, or with `all` wherever it occurs. The file keeps its encoding. */
  async editFile(
    path: string,
    oldText: string,
    newText: string,
    { all, ...options }: CallOptions & { all?: boolean } = {},
  ): Promise<FileResult & { replacements: number }> {
    return {
      replacements: 0,
      ...(await this.#file(["edit", path, oldText, newText, ...(all ? ["all"] : [])], options)),
    };
  }

  /** Follows links. */
  async stat(path: string, options?: CallOptions): Promise<FileInfo> {
    const [{ name: _, ...info }] = (await this.#file(["stat", path], options)).entries ?? [];
    return info;
  }

  /** Sorted by name. A link is listed as a link. */
  async list(path: string, options?: CallOptions): Promise<DirectoryEntry[]> {
    return (await this.#file(["list", path], options)).entries ?? [];
  }

  mkdir(path: string, options?: CallOptions): Promise<FileResult> {
    return this.#file(["mkdir", path], options);
  }

  /** A directory needs `recursive`. */
  remove(
    path: string,
    { recursive, ...options }: CallOptions & { recursive?: boolean } = {},
  ): Promise<FileResult> {
    return this.#file(["remove", path, ...(recursive ? ["recursive"] : [])], options);
  }

  move(path: string, to: string, options?: CallOptions): Promise<FileResult> {
    return this.#file(["move", path, to], options);
  }

  /** A file or a whole directory. */
  copy(path: string, to: string, options?: CallOptions): Promise<FileResult> {
    return this.#file(["copy", path, to], options);
  }

  /** Ends every command and job, and resolves when they have ended. The session's log and steps stay. */
  close(): Promise<void> {
    return this.connection.close();
  }

  /** @internal Calls a tool of `cordon mcp`. */
  async callTool(name: string, input: unknown, signal?: AbortSignal): Promise<string> {
    const call = new Call(this.connection, "tool", { name, arguments: input }, this.#asking({ signal }));
    return (await call.result).text;
  }

  #asking<Options extends CallOptions>(options: Options): Options {
    return { ...options, onQuestion: options.onQuestion ?? this.onQuestion };
  }

  #run(command: string | readonly string[], options: CommandOptions): Promise<CommandResult> {
    checkOptions("command", options);
    const params = { ...runParams(command, options), retry_tool: this.retryTool };
    return runToEnd(this.connection, params, this.#asking(options));
  }

  async #file(
    words: string[],
    options: CallOptions = {},
    data: string | Uint8Array = "",
  ): Promise<FileAnswer> {
    checkOptions("call", options);
    if (words.some((word) => typeof word !== "string"))
      throw new CordonError("USAGE", `the paths and texts for '${words[0]}' must be strings`);
    checkValue("data", "bytes", data);
    const bytes = toBuffer(data);
    if (bytes.length > maxFileBytes)
      throw new CordonError(
        "FS_TOO_LARGE",
        "the contents are over the limit of 48 MiB; write them to a job's input",
      );
    const params = {
      ...callParams(options),
      retry_tool: this.retryTool,
      words,
      bytes: bytes.toString("base64"),
    };
    const answer = await new Call(this.connection, "file", params, this.#asking(options)).result;
    const { failure } = answer;
    if (failure) throw new FileError(failure.code, failure.message, failure.errno, answer);
    return answer;
  }
}
