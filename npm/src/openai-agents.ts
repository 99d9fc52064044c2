import { posix } from "node:path";
import { StringDecoder } from "node:string_decoder";
import { applyDiff, type Editor, type Tool, type ToolOutputImage, tool } from "@openai/agents";
import {
  type ExecCommandArgs,
  type ListDirectoryArgs,
  Manifest,
  type MaterializeEntryArgs,
  type ReadFileArgs,
  SandboxApplyPatchDecodeError,
  type SandboxDirectoryEntry,
  SandboxError,
  type SandboxExecResult,
  SandboxExecTransportError,
  SandboxPtySessionNotFoundError,
  type SandboxSession,
  type SandboxSessionState,
  SandboxUnsupportedFeatureError,
  SandboxWorkspaceReadNotFoundError,
  type ViewImageArgs,
  type WriteStdinArgs,
} from "@openai/agents/sandbox";
import { errnoOf, exitCodeOf, explain, ifAbsent, isGone, modelTools, withNotices } from "./for-models.js";
import type { Job } from "./job.js";
import type { SandboxOptions } from "./options.js";
import type { CommandResult } from "./results.js";
import { Sandbox } from "./sandbox.js";

const charactersPerToken = 4;
const defaultTokens = 16_000;
const maxKeptCharacters = 1 << 20;
const imageTypes = {
  "\x89PNG": "image/png",
  "\xff\xd8\xff": "image/jpeg",
  GIF8: "image/gif",
  RIFF: "image/webp",
};

function rethrow(cause: unknown): never {
  const message = explain(cause);
  if (errnoOf(cause) === "ENOENT") throw new SandboxWorkspaceReadNotFoundError(message, { cause });
  throw isGone(cause)
    ? new SandboxExecTransportError(message, { cause })
    : new SandboxError(message, undefined, { cause });
}

function refuseRunAs(user?: string): void {
  if (user)
    throw new SandboxUnsupportedFeatureError(
      "cordon runs commands as the current user, so it takes no 'runAs'",
    );
}

/** The end of what a command has printed since it was last taken. */
class Unread {
  #texts = { output: "", stdout: "", stderr: "" };
  #length = 0;
  readonly #decoders = { stdout: new StringDecoder("utf8"), stderr: new StringDecoder("utf8") };

  add(stream: "stdout" | "stderr", bytes: Buffer): void {
    const piece = this.#decoders[stream].write(bytes);
    this.#length += piece.length;
    for (const name of ["output", stream] as const) {
      const text = this.#texts[name] + piece;
      this.#texts[name] = text.length > 2 * maxKeptCharacters ? text.slice(-maxKeptCharacters) : text;
    }
  }

  take(maxTokens = defaultTokens): Omit<SandboxExecResult, "wallTimeSeconds"> {
    const [texts, length] = [this.#texts, this.#length];
    [this.#texts, this.#length] = [{ output: "", stdout: "", stderr: "" }, 0];
    const output = texts.output.slice(-Math.max(1, maxTokens * charactersPerToken));
    if (output.length === length) return texts;
    const tokens = (characters: number) => Math.ceil(characters / charactersPerToken);
    return {
      ...texts,
      output: `...${tokens(length - output.length)} tokens truncated...${output}`,
      originalTokenCount: tokens(length),
    };
  }
}

interface Running {
  id: number;
  job: Job;
  unread: Unread;
  isTerminal: boolean;
}

/** As the framework's own sandboxes put it. */
function asText({
  output,
  wallTimeSeconds,
  exitCode,
  sessionId,
  originalTokenCount,
}: SandboxExecResult): string {
  return [
    `Wall time: ${wallTimeSeconds.toFixed(4)} seconds`,
    sessionId === undefined
      ? `Process exited with code ${exitCode}`
      : `Process running with session ID ${sessionId}`,
    ...(originalTokenCount === undefined ? [] : [`Original token count: ${originalTokenCount}`]),
    "Output:",
    output,
  ].join("\n");
}

/** The `sandbox.session` of a run of a SandboxAgent. It works on the workspace itself, not on a copy. */
export class CordonSandbox implements SandboxSession {
  readonly state: SandboxSessionState;
  readonly #running = new Map<number, Running>();
  #lastId = 0;

  static async create(options?: SandboxOptions): Promise<CordonSandbox> {
    return new CordonSandbox(await Sandbox.create(options));
  }

  constructor(readonly cordon: Sandbox) {
    this.state = { manifest: new Manifest({ root: cordon.workspace }), workspaceReady: true };
  }

  /** `run_with_access`, `changes` and `undo`. The first interrupts the run for the user's approval. */
  tools(): Tool[] {
    return modelTools(this.cordon).map(({ name, description, schema, needsApproval, run }) =>
      tool({
        name,
        description,
        parameters: { ...schema, additionalProperties: true } as never,
        strict: false,
        needsApproval,
        execute: (input, _context, details) => run(input, details?.signal),
      }),
    );
  }

  /** The shell is never a login shell, which would replace the PATH that the sandbox was given. */
  async exec({
    cmd,
    workdir,
    shell,
    tty = false,
    runAs,
    ...wait
  }: ExecCommandArgs): Promise<SandboxExecResult> {
    refuseRunAs(runAs);
    const unread = new Unread();
    const job = await this.cordon
      .start(shell ? [shell, "-c", cmd] : cmd, {
        cwd: workdir,
        addEnv: this.state.environment,
        terminal: tty,
        onOutput: (stream, bytes) => unread.add(stream, bytes),
      })
      .catch(rethrow);
    const running = { id: ++this.#lastId, job, unread, isTerminal: tty };
    this.#running.set(running.id, running);
    return this.#report(running, wait.yieldTimeMs ?? 10_000, wait.maxOutputTokens);
  }

  async execCommand(args: ExecCommandArgs): Promise<string> {
    return asText(await this.exec(args));
  }

  supportsPty(): boolean {
    return true;
  }

  /** Ctrl-C also ends a command that has no terminal. */
  async writeStdin({
    sessionId,
    chars,
    yieldTimeMs = 250,
    maxOutputTokens,
  }: WriteStdinArgs): Promise<string> {
    const running = this.#running.get(sessionId);
    if (!running) throw new SandboxPtySessionNotFoundError(`session ${sessionId} was not found`);
    if (chars === "\x03" && !running.isTerminal) await running.job.kill();
    else if (chars && !running.isTerminal)
      throw new SandboxError("this session has no input; start it with tty=true");
    // The report says so if it has ended.
    else if (chars) running.job.write(chars).catch(() => {});
    return asText(await this.#report(running, yieldTimeMs, maxOutputTokens));
  }

  createEditor(runAs?: string): Editor {
    refuseRunAs(runAs);
    const { cordon } = this;
    const reported = (work: Promise<{ notices: string[] }>) =>
      work.then(
        ({ notices }) => (notices.length > 0 ? { output: withNotices("Patch applied.", notices) } : {}),
        rethrow,
      );
    return {
      createFile: async ({ path, diff }) => {
        if (await this.pathExists(path)) throw new SandboxError(`${JSON.stringify(path)} exists already`);
        return reported(cordon.writeFile(path, applyDiff("", diff, "create")));
      },
      updateFile: async ({ path, diff, moveTo }) => {
        const bytes = await cordon.readFile(path).catch(rethrow);
        if (!Buffer.from(bytes.toString()).equals(bytes))
          throw new SandboxApplyPatchDecodeError(
            `${JSON.stringify(path)} is not UTF-8; change it with a command`,
          );
        const text = applyDiff(bytes.toString(), diff);
        if (moveTo && posix.normalize(moveTo) !== posix.normalize(path))
          await cordon.move(path, moveTo).catch(rethrow);
        return reported(cordon.writeFile(moveTo ?? path, text));
      },
      deleteFile: ({ path }) => reported(cordon.remove(path)),
    };
  }

  async readFile({ path, runAs, maxBytes }: ReadFileArgs): Promise<Uint8Array> {
    refuseRunAs(runAs);
    return (await this.cordon.readFile(path).catch(rethrow)).subarray(0, maxBytes);
  }

  async viewImage(args: ViewImageArgs): Promise<ToolOutputImage> {
    // The framework knows these failures by their words.
    const data = await this.readFile(args).catch((error) => {
      throw error instanceof SandboxWorkspaceReadNotFoundError
        ? new SandboxWorkspaceReadNotFoundError("image not found")
        : error;
    });
    if (data.length > 10 << 20) throw new SandboxError("the image exceeds the 10 MB limit");
    const start = String.fromCharCode(...data.subarray(0, 4));
    const mediaType = Object.entries(imageTypes).find(([mark]) => start.startsWith(mark))?.[1];
    if (!mediaType) throw new SandboxError("unsupported image format");
    return { type: "image", image: { data: new Uint8Array(data), mediaType } };
  }

  async listDir({ path, runAs }: ListDirectoryArgs): Promise<SandboxDirectoryEntry[]> {
    refuseRunAs(runAs);
    return (await this.cordon.list(path || ".").catch(rethrow)).map(({ name, type }) => ({
      name,
      path: posix.join(path, name),
      type: type === "directory" ? "dir" : type === "file" ? "file" : "other",
    }));
  }

  pathExists(path: string): Promise<boolean> {
    return this.cordon
      .stat(path || ".")
      .then(() => true, ifAbsent(false))
      .catch(rethrow);
  }

  directoryExists(path: string): Promise<boolean> {
    return this.cordon
      .stat(path || ".")
      .then(({ type }) => type === "directory", ifAbsent(false))
      .catch(rethrow);
  }

  async materializeEntry({ path, entry, runAs }: MaterializeEntryArgs): Promise<void> {
    refuseRunAs(runAs);
    if (entry.type === "file") {
      await this.cordon.writeFile(path, entry.content).catch(rethrow);
    } else if (entry.type === "dir") {
      await this.cordon.mkdir(path).catch(rethrow);
      for (const [name, child] of Object.entries(entry.children ?? {}))
        await this.materializeEntry({ path: posix.join(path, name), entry: child });
    } else {
      throw new SandboxUnsupportedFeatureError(
        `cordon takes no '${entry.type}' entry in a manifest, only 'file' and 'dir'`,
      );
    }
  }

  close(): Promise<void> {
    return this.cordon.close();
  }

  async #report(
    { id, job, unread }: Running,
    waitMs: number,
    maxTokens?: number,
  ): Promise<SandboxExecResult> {
    const started = performance.now();
    let timer: NodeJS.Timeout | undefined;
    const result = await new Promise<CommandResult | undefined>((resolve, reject) => {
      timer = setTimeout(resolve, Math.min(waitMs, 2 ** 31 - 1), undefined);
      job.result.then(resolve, reject);
    })
      .finally(() => clearTimeout(timer))
      .catch(rethrow);
    const report = { ...unread.take(maxTokens), wallTimeSeconds: (performance.now() - started) / 1000 };
    if (!result) return { ...report, sessionId: id };
    this.#running.delete(id);
    return { ...report, output: withNotices(report.output, result.notices), exitCode: exitCodeOf(result) };
  }
}
