import { type StructuredToolInterface, tool } from "@langchain/core/tools";
import { interrupt } from "@langchain/langgraph";
import {
  BaseSandbox,
  type DeleteResult,
  type EditResult,
  type ExecuteResponse,
  type FileDownloadResponse,
  type FileOperationError,
  type FileUploadResponse,
  type GlobResult,
  type GrepResult,
  type LsResult,
  type ReadRawResult,
  type ReadResult,
  SandboxError,
  type WriteResult,
} from "deepagents";
import { errnoOf, exitCodeOf, explain, isGone, type ModelTool, modelTools, outputOf } from "./for-models.js";
import type { SandboxOptions } from "./options.js";
import { Sandbox } from "./sandbox.js";

/** A sandbox that has gone stops the agent. Any other failure is for the model. */
function reported(error: unknown): { error: string } {
  if (isGone(error)) throw new SandboxError(error.message, "COMMAND_FAILED", error);
  return { error: explain(error) };
}

function transferError(error: unknown): FileOperationError {
  reported(error);
  const codes = { ENOENT: "file_not_found", EACCES: "permission_denied", EISDIR: "is_directory" } as const;
  return codes[errnoOf(error) as keyof typeof codes] ?? "invalid_path";
}

/**
 * BaseSandbox's own operations. They parse the output of commands, so it must be whole and plain,
 * and they call any failure "not found", so this throws instead.
 */
class Inherited extends BaseSandbox {
  readonly id = "";

  constructor(private readonly cordon: Sandbox) {
    super();
  }

  async execute(command: string): Promise<ExecuteResponse> {
    const result = await this.cordon.shell(command, { keep: "start" });
    const truncated = result.timed_out || Boolean(result.stdout_omitted_bytes);
    return { output: result.stdout, exitCode: exitCodeOf(result), truncated };
  }

  async uploadFiles([[path, content]]: [string, Uint8Array][]): Promise<FileUploadResponse[]> {
    await this.cordon.writeFile(path, content);
    return [{ path, error: null }];
  }

  async downloadFiles([path]: string[]): Promise<FileDownloadResponse[]> {
    return [{ path, content: await this.cordon.readFile(path), error: null }];
  }
}

/** Asks as the framework's own `interruptOn` does, so the same code resumes both. */
function isApproved({ name, description }: ModelTool, args: unknown): boolean {
  const answer = interrupt({
    actionRequests: [{ name, args, description }],
    reviewConfigs: [{ actionName: name, allowedDecisions: ["approve", "reject"] }],
  });
  return answer?.decisions?.[0]?.type === "approve";
}

/** The `backend` of a deep agent. */
export class CordonSandbox extends BaseSandbox {
  readonly id: string;
  readonly #inherited: Inherited;

  static async create(options?: SandboxOptions): Promise<CordonSandbox> {
    return new CordonSandbox(await Sandbox.create(options));
  }

  constructor(readonly cordon: Sandbox) {
    super();
    this.id = cordon.session;
    this.#inherited = new Inherited(cordon);
  }

  /** `run_with_access`, `changes` and `undo`. The first interrupts the agent, which needs a checkpointer. */
  tools(): StructuredToolInterface[] {
    return modelTools(this.cordon).map((each) =>
      tool(
        async (input, { signal }) =>
          each.needsApproval && !isApproved(each, input)
            ? "The user rejected this."
            : each.run(input, signal),
        { name: each.name, description: each.description, schema: each.schema },
      ),
    );
  }

  async execute(command: string): Promise<ExecuteResponse> {
    try {
      const result = await this.cordon.shell(command);
      const truncated = Boolean(result.stdout_omitted_bytes || result.stderr_omitted_bytes);
      return { output: outputOf(result), exitCode: exitCodeOf(result), truncated };
    } catch (error) {
      return { output: `Error: ${reported(error).error}`, exitCode: 1, truncated: false };
    }
  }

  async uploadFiles(files: [string, Uint8Array][]): Promise<FileUploadResponse[]> {
    const responses: FileUploadResponse[] = [];
    for (const [path, content] of files)
      responses.push({
        path,
        error: await this.cordon.writeFile(path, content).then(() => null, transferError),
      });
    return responses;
  }

  downloadFiles(paths: string[]): Promise<FileDownloadResponse[]> {
    const download = (path: string) =>
      this.cordon.readFile(path).then(
        (content) => ({ path, content, error: null }),
        (error) => ({ path, content: null, error: transferError(error) }),
      );
    return Promise.all(paths.map(download));
  }

  override async ls(path: string): Promise<LsResult> {
    const directory = this.#start(path);
    return this.cordon.list(directory).then(
      (entries) => ({
        files: entries.map(({ name, type, size, modified_ms }) => ({
          path: `${directory.replace(/\/$/, "")}/${name}${type === "directory" ? "/" : ""}`,
          is_dir: type === "directory",
          size,
          modified_at: new Date(modified_ms).toISOString(),
        })),
      }),
      reported,
    );
  }

  override read(path: string, offset?: number, limit?: number): Promise<ReadResult> {
    return this.#atExisting(path, () => this.#inherited.read(path, offset, limit));
  }

  override readRaw(path: string): Promise<ReadRawResult> {
    return this.#inherited.readRaw(path).catch(reported);
  }

  override grep(
    pattern: string,
    path?: string,
    glob?: string | null,
    maxCount?: number | null,
  ): Promise<GrepResult> {
    const start = this.#start(path);
    return this.#atExisting(start, () => this.#inherited.grep(pattern, start, glob, maxCount));
  }

  override glob(pattern: string, path?: string): Promise<GlobResult> {
    const start = this.#start(path);
    return this.#atExisting(start, () => this.#inherited.glob(pattern, start));
  }

  override write(path: string, content: string): Promise<WriteResult> {
    return this.#inherited.write(path, content).catch(reported);
  }

  override edit(path: string, oldText: string, newText: string, all = false): Promise<EditResult> {
    // The framework fills an empty file in this way.
    if (oldText === "") return this.#inherited.edit(path, oldText, newText).catch(reported);
    return this.cordon
      .editFile(path, oldText, newText, { all })
      .then(({ replacements }) => ({ path, filesUpdate: null, occurrences: replacements }), reported);
  }

  override delete(path: string): Promise<DeleteResult> {
    return this.cordon.remove(path, { recursive: true }).then(() => ({ path, filesUpdate: null }), reported);
  }

  close(): Promise<void> {
    return this.cordon.close();
  }

  /** The framework's tools search `/` by default, which is meant to be the project. */
  #start(path?: string | null): string {
    return !path || path === "/" ? this.cordon.workspace : path;
  }

  /** Says why if the path is absent or hidden, where a command would only find nothing. */
  #atExisting<Result>(path: string, work: () => Promise<Result>): Promise<Result | { error: string }> {
    return this.cordon.stat(path).then(work).catch(reported);
  }
}
