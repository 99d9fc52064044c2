import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { StringDecoder } from "node:string_decoder";
import {
  AISDKError,
  jsonSchema,
  type ModelMessage,
  type Experimental_SandboxSession as Session,
  type ToolSet,
  tool,
} from "ai";
import { exitCodeOf, explain, ifAbsent, modelTools, withNotices } from "./for-models.js";
import type { SandboxOptions } from "./options.js";
import { CordonError } from "./results.js";
import { Sandbox } from "./sandbox.js";

type Given<Method extends Exclude<keyof Session, "description">> = Parameters<Session[Method]>[0];

function rethrow(cause: unknown): never {
  throw new AISDKError({ name: "CordonSandboxError", message: explain(cause), cause });
}

/** A caller's `toolApproval` overrules a tool's own wish to be approved, so the tool looks for the yes itself. */
function wasApproved(toolCallId: string, messages: ModelMessage[]): boolean {
  const parts = messages.flatMap(({ content }) => (typeof content === "string" ? [] : [...content]));
  const request = parts.findLast(
    (part) => part.type === "tool-approval-request" && part.toolCallId === toolCallId,
  );
  return parts.some(
    (part) =>
      request?.type === "tool-approval-request" &&
      part.type === "tool-approval-response" &&
      part.approvalId === request.approvalId &&
      part.approved,
  );
}

/** The start of a stream, and its length, in UTF-16 code units. */
class Start {
  text = "";
  length = 0;
  readonly #decoder = new StringDecoder("utf8");

  constructor(private readonly limit: number) {}

  /** Without bytes: the stream has ended. */
  add(bytes?: Buffer): void {
    const piece = bytes ? this.#decoder.write(bytes) : this.#decoder.end();
    this.text += piece.slice(0, this.limit - this.text.length);
    this.length += piece.length;
  }
}

/** The `experimental_sandbox` of `generateText`, `streamText` or an agent. */
export class CordonSandbox implements Session {
  readonly description: string;

  static async create(options?: SandboxOptions): Promise<CordonSandbox> {
    return new CordonSandbox(await Sandbox.create(options));
  }

  constructor(readonly cordon: Sandbox) {
    this.description = cordon.context;
  }

  /** `bash`, `run_with_access`, `changes` and `undo`. The second needs the user's approval. */
  tools(): ToolSet {
    const tools: ToolSet = {
      bash: tool({
        description: `Run a shell command in the sandbox. It starts in ${this.cordon.workspace}.`,
        inputSchema: jsonSchema<{ command: string }>({
          type: "object",
          properties: { command: { type: "string" } },
          required: ["command"],
        }),
        execute: async ({ command }, { abortSignal }) => {
          const result = await this.cordon.shell(command, { signal: abortSignal }).catch(rethrow);
          return {
            exitCode: exitCodeOf(result),
            stdout: result.stdout,
            stderr: withNotices(result.stderr, result.notices),
          };
        },
      }),
    };
    for (const { name, description, schema, needsApproval, run } of modelTools(this.cordon)) {
      tools[name] = tool({
        description,
        inputSchema: jsonSchema(schema),
        needsApproval,
        execute: async (input, { toolCallId, messages, abortSignal }) =>
          needsApproval && !wasApproved(toolCallId, messages)
            ? "Error: nothing ran, since the user was not asked."
            : run(input, abortSignal),
      });
    }
    return tools;
  }

  /** cordon's notices follow the command's stderr. */
  run = async ({ command, workingDirectory, env, abortSignal, maxOutputLength: limit }: Given<"run">) => {
    if (limit !== undefined && !(Number.isSafeInteger(limit) && limit > 0))
      rethrow(new CordonError("USAGE", "'maxOutputLength' must be a positive integer"));
    const kept = { stdout: new Start(limit ?? 16 << 20), stderr: new Start(limit ?? 16 << 20) };
    const result = await this.cordon
      .shell(command, {
        cwd: workingDirectory,
        addEnv: env,
        signal: abortSignal,
        keep: "nothing",
        onOutput: (stream, bytes) => kept[stream].add(bytes),
      })
      .catch(rethrow);
    const { stdout, stderr } = kept;
    stdout.add();
    stderr.add();
    const told = withNotices(stderr.text, result.notices);
    const stderrLength = stderr.length + told.length - stderr.text.length;
    const isCut = stdout.length > stdout.text.length || stderr.length > stderr.text.length;
    return {
      exitCode: exitCodeOf(result),
      stdout: stdout.text,
      // Within a limit, a refusal matters more than the command's own words.
      stderr: limit === undefined ? told : told.slice(-limit),
      ...(limit !== undefined || isCut ? { stdoutLength: stdout.length, stderrLength } : {}),
    };
  };

  spawn = (async ({ command, workingDirectory, env, abortSignal, stdin }: Given<"spawn">) => {
    const job = await this.cordon
      .start(command, { cwd: workingDirectory, addEnv: env, signal: abortSignal, stdin })
      .catch(rethrow);
    async function* stderr() {
      yield* job.stderr;
      const notices = await job.result.then(
        (result) => result.notices,
        () => [],
      );
      if (notices.length > 0) yield Buffer.from(`${withNotices("", notices)}\n`);
    }
    const input = {
      write: (bytes: Uint8Array) => job.write(bytes).catch(rethrow),
      close: () => job.end(),
      abort: () => job.end(),
    };
    return {
      stdout: Readable.toWeb(job.stdout),
      stderr: Readable.toWeb(Readable.from(stderr(), { objectMode: false })),
      ...(stdin ? { stdin: new WritableStream(input) } : {}),
      wait: () => job.result.then((result) => ({ exitCode: exitCodeOf(result) }), rethrow),
      kill: () => job.kill(),
    };
  }) as Session["spawn"];

  readBinaryFile = ({ path, abortSignal }: Given<"readBinaryFile">) =>
    this.cordon.readFile(path, { signal: abortSignal }).catch(ifAbsent(null)).catch(rethrow);

  readFile = async (options: Given<"readFile">) => {
    const bytes = await this.readBinaryFile(options);
    return bytes && new Blob([new Uint8Array(bytes)]).stream();
  };

  readTextFile = async ({
    encoding = "utf-8",
    startLine = 1,
    endLine,
    ...options
  }: Given<"readTextFile">) => {
    const text = (await this.readBinaryFile(options))?.toString(encoding as BufferEncoding) ?? null;
    if (text === null || (startLine === 1 && endLine === undefined)) return text;
    return text
      .split("\n")
      .slice(Math.max(startLine, 1) - 1, endLine)
      .join("\n");
  };

  writeBinaryFile = async ({ path, content, abortSignal }: Given<"writeBinaryFile">) => {
    await this.cordon.writeFile(path, content, { signal: abortSignal }).catch(rethrow);
  };

  writeFile = async ({ content, ...options }: Given<"writeFile">) =>
    this.writeBinaryFile({
      ...options,
      content: await buffer(content as unknown as AsyncIterable<Uint8Array>),
    });

  writeTextFile = async ({ content, encoding = "utf-8", ...options }: Given<"writeTextFile">) =>
    this.writeBinaryFile({ ...options, content: Buffer.from(content, encoding as BufferEncoding) });

  stat = ({ path, abortSignal }: Given<"stat">) =>
    this.cordon
      .stat(path, { signal: abortSignal })
      .then(
        ({ type, size }) => ({ type: type === "symlink" ? ("other" as const) : type, size }),
        ifAbsent(null),
      )
      .catch(rethrow);

  listDirectory = ({ path, abortSignal }: Given<"listDirectory">) =>
    this.cordon
      .list(path, { signal: abortSignal })
      .then((entries) => entries.map(({ name, type }) => ({ name, type })), ifAbsent(null))
      .catch(rethrow);

  deleteFile = ({ path, abortSignal }: Given<"deleteFile">) =>
    this.cordon
      .remove(path, { signal: abortSignal })
      .then(() => true, ifAbsent(false))
      .catch(rethrow);

  close(): Promise<void> {
    return this.cordon.close();
  }
}
