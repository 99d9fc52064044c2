import { posix } from "node:path";
import {
  type CopyOptions,
  DirectoryNotEmptyError,
  DirectoryNotFoundError,
  type FileContent,
  type FileEntry,
  FileExistsError,
  FileNotFoundError,
  type FileStat,
  FilesystemError,
  getMimeType,
  IsDirectoryError,
  type ListOptions,
  NotDirectoryError,
  PermissionError,
  type ProviderStatus,
  type ReadOptions,
  type RemoveOptions,
  StaleFileError,
  type WorkspaceFilesystem,
  type WriteOptions,
} from "@mastra/core/workspace";
import { errnoOf, explain, ifAbsent } from "./for-models.js";
import type { CordonError, FileInfo } from "./results.js";
import type { Sandbox } from "./sandbox.js";

type OfPath = new (path: string) => Error;

/** For `catch`: throws Mastra's error for cordon's. */
function rethrow(path: string, operation: string, Absent: OfPath = FileNotFoundError) {
  const kinds: Record<string, OfPath> = {
    ENOENT: Absent,
    EISDIR: IsDirectoryError,
    ENOTDIR: NotDirectoryError,
    EEXIST: FileExistsError,
    ENOTEMPTY: DirectoryNotEmptyError,
  };
  return (cause: unknown): never => {
    const [message, errno = ""] = [explain(cause), errnoOf(cause)];
    if (errno === "EACCES") throw Object.assign(new PermissionError(path, operation), { message });
    throw errno in kinds
      ? new kinds[errno](path)
      : new FilesystemError(message, (cause as CordonError).code, path);
  };
}

/** A Workspace's files under a sandbox's policy. Paths are those that commands use. */
export class CordonFilesystem implements WorkspaceFilesystem {
  readonly id: string;
  readonly name = "cordon";
  readonly provider = "cordon";
  status: ProviderStatus = "ready";

  constructor(private readonly cordon: Sandbox) {
    this.id = `${cordon.session}-files`;
  }

  getInstructions(): string {
    return `Relative paths start at ${this.cordon.workspace}. An absolute path is the machine's own.`;
  }

  async readFile(path: string, { encoding }: ReadOptions = {}): Promise<string | Buffer> {
    const bytes = await this.cordon.readFile(path).catch(rethrow(path, "read"));
    return encoding ? bytes.toString(encoding) : bytes;
  }

  async writeFile(path: string, content: FileContent, options: WriteOptions = {}): Promise<void> {
    const { recursive, overwrite, expectedMtime } = options;
    if (recursive === false) await this.#needParent(path);
    const old = overwrite === false || expectedMtime ? await this.#find(path) : undefined;
    if (old && overwrite === false) throw new FileExistsError(path);
    if (old && expectedMtime && old.modified_ms !== expectedMtime.getTime())
      throw new StaleFileError(path, expectedMtime, new Date(old.modified_ms));
    await this.cordon.writeFile(path, content).catch(rethrow(path, "write"));
  }

  async appendFile(path: string, content: FileContent): Promise<void> {
    await this.cordon.appendFile(path, content).catch(rethrow(path, "append"));
  }

  async deleteFile(path: string, { force }: RemoveOptions = {}): Promise<void> {
    const removed = this.cordon.remove(path);
    await (force ? removed.catch(ifAbsent(null)) : removed).catch(rethrow(path, "delete"));
  }

  async copyFile(path: string, to: string, { overwrite, recursive }: CopyOptions = {}): Promise<void> {
    if (!recursive && (await this.stat(path)).type === "directory") throw new IsDirectoryError(path);
    if (overwrite === false && (await this.#find(to))) throw new FileExistsError(to);
    await this.cordon.copy(path, to).catch(rethrow(path, "copy"));
  }

  async moveFile(path: string, to: string, { overwrite }: CopyOptions = {}): Promise<void> {
    if (overwrite === false && (await this.#find(to))) throw new FileExistsError(to);
    await this.cordon.move(path, to).catch(rethrow(path, "move"));
  }

  async mkdir(path: string, { recursive }: { recursive?: boolean } = {}): Promise<void> {
    if (recursive === false) await this.#needParent(path);
    await this.cordon.mkdir(path).catch(rethrow(path, "mkdir"));
  }

  async rmdir(path: string, { recursive, force }: RemoveOptions = {}): Promise<void> {
    if (force && !(await this.#find(path))) return;
    if ((await this.readdir(path)).length > 0 && !recursive) throw new DirectoryNotEmptyError(path);
    await this.cordon.remove(path, { recursive: true }).catch(rethrow(path, "rmdir", DirectoryNotFoundError));
  }

  async readdir(
    path: string,
    { recursive, extension, maxDepth = 100 }: ListOptions = {},
  ): Promise<FileEntry[]> {
    const endings = [extension ?? []].flat().map((each) => (each.startsWith(".") ? each : `.${each}`));
    const entries: FileEntry[] = [];
    for (const { name, type, size } of await this.cordon
      .list(path || ".")
      .catch(rethrow(path, "list", DirectoryNotFoundError))) {
      const child = posix.join(path, name);
      const isSymlink = type === "symlink";
      const target = isSymlink ? await this.#find(child).catch(() => undefined) : { type, size };
      if (target?.type !== "directory") {
        if (endings.length === 0 || endings.includes(posix.extname(name)))
          entries.push({ name, type: "file", size: target?.size, isSymlink });
        continue;
      }
      entries.push({ name, type: "directory", isSymlink });
      if (!recursive || isSymlink || maxDepth <= 0) continue;
      for (const inner of await this.readdir(child, { recursive, extension, maxDepth: maxDepth - 1 }))
        entries.push({ ...inner, name: `${name}/${inner.name}` });
    }
    return entries;
  }

  /** A hidden path does not. */
  exists(path: string): Promise<boolean> {
    return this.cordon.stat(path || ".").then(
      () => true,
      (error) => (errnoOf(error) ? false : rethrow(path, "stat")(error)),
    );
  }

  async stat(path: string): Promise<FileStat> {
    const { type, size, modified_ms } = await this.cordon.stat(path || ".").catch(rethrow(path, "stat"));
    const common = {
      name: posix.basename(path),
      path,
      createdAt: new Date(modified_ms),
      modifiedAt: new Date(modified_ms),
    };
    return type === "directory"
      ? { ...common, type, size: 0 }
      : { ...common, type: "file", size, mimeType: getMimeType(path) };
  }

  #find(path: string): Promise<FileInfo | undefined> {
    return this.cordon.stat(path).catch(ifAbsent(undefined)).catch(rethrow(path, "stat"));
  }

  async #needParent(path: string): Promise<void> {
    const parent = posix.dirname(path);
    if (!(await this.#find(parent))) throw new DirectoryNotFoundError(parent);
  }
}
