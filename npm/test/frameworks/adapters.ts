// Each adapter, through its framework's interface, in one shape. An error that is not the framework's own is thrown.
import assert from "node:assert/strict";
import { basename } from "node:path";
import { FileNotFoundError, FilesystemError, SandboxError as MastraError } from "@mastra/core/workspace";
import { SandboxError as OpenAiError, SandboxWorkspaceReadNotFoundError } from "@openai/agents/sandbox";
import { AISDKError } from "ai";
import type { SandboxOptions } from "cordon";
import * as aiSdk from "cordon/ai-sdk";
import * as deepagents from "cordon/deepagents";
import * as mastra from "cordon/mastra";
import * as openAi from "cordon/openai-agents";
import { SandboxError as DeepError } from "deepagents";

/** The framework's own error, or its own value for one. */
export class Failure extends Error {}
const absent = "(absent)";
export const isAbsent = (error: unknown) => error instanceof Failure && error.message === absent;

export interface Adapter {
  /** `limitMs` is for a framework that has its own limit. The others have the config's. */
  run(command: string, limitMs?: number): Promise<{ text: string; exitCode?: number | null }>;
  read(path: string): Promise<Uint8Array>;
  write(path: string, bytes: Uint8Array): Promise<unknown>;
  list(path: string): Promise<string[]>;
  remove(path: string): Promise<unknown>;
  close(): Promise<void>;
}

const fail = (message: string): never => {
  throw new Failure(message);
};

function translated(adapter: Adapter, translate: (error: Error) => string | false): Adapter {
  const wrap =
    (method: (...given: unknown[]) => Promise<unknown>) =>
    (...given: unknown[]) =>
      method(...given).catch((error) => {
        const message = translate(error);
        throw message ? new Failure(message) : error;
      });
  return Object.fromEntries(
    Object.entries(adapter).map(([name, method]) => [name, wrap(method)]),
  ) as unknown as Adapter;
}

export const adapters: Record<string, (options: SandboxOptions) => Promise<Adapter>> = {
  async deepagents(options) {
    const sandbox = await deepagents.CordonSandbox.create(options);
    const checked = <Result extends { error?: string | null }>(result: Result) =>
      result.error ? fail(/file_not_found|No such file/.test(result.error) ? absent : result.error) : result;
    return translated(
      {
        async run(command) {
          const { output, exitCode } = await sandbox.execute(command);
          return output.startsWith("Error: ") ? fail(output) : { text: output, exitCode };
        },
        read: async (path) => checked((await sandbox.downloadFiles([path]))[0]).content ?? assert.fail(),
        write: async (path, bytes) => checked((await sandbox.uploadFiles([[path, bytes]]))[0]),
        list: async (path) => checked(await sandbox.ls(path)).files?.map((file) => basename(file.path)) ?? [],
        remove: async (path) => checked(await sandbox.delete(path)),
        close: () => sandbox.close(),
      },
      (error) => error instanceof DeepError && error.message,
    );
  },

  async "openai-agents"(options) {
    const sandbox = await openAi.CordonSandbox.create(options);
    return translated(
      {
        async run(cmd, limitMs = 100_000) {
          const { output, exitCode, sessionId } = await sandbox.exec({ cmd, yieldTimeMs: limitMs });
          if (sessionId === undefined) return { text: output, exitCode };
          // It has no timeout: the model gets the command back, and may interrupt it.
          return { text: await sandbox.writeStdin({ sessionId, chars: "\x03" }), exitCode: 124 };
        },
        read: (path) => sandbox.readFile({ path }),
        write: (path, content) => sandbox.materializeEntry({ path, entry: { type: "file", content } }),
        list: async (path) => (await sandbox.listDir({ path })).map(({ name }) => name),
        remove: (path) => sandbox.createEditor().deleteFile({ type: "delete_file", path }),
        close: () => sandbox.close(),
      },
      (error) =>
        error instanceof SandboxWorkspaceReadNotFoundError
          ? absent
          : error instanceof OpenAiError && error.message,
    );
  },

  async "ai-sdk"(options) {
    const sandbox = await aiSdk.CordonSandbox.create(options);
    return translated(
      {
        async run(command) {
          const { stdout, stderr, exitCode } = await sandbox.run({ command, maxOutputLength: 64_000 });
          return { text: stdout + stderr, exitCode };
        },
        read: async (path) => (await sandbox.readBinaryFile({ path })) ?? fail(absent),
        write: (path, bytes) =>
          sandbox.writeFile({ path, content: new Blob([new Uint8Array(bytes)]).stream() }),
        list: async (path) =>
          ((await sandbox.listDirectory({ path })) ?? fail(absent)).map(({ name }) => name),
        remove: async (path) => (await sandbox.deleteFile({ path })) || fail(absent),
        close: () => sandbox.close(),
      },
      (error) => AISDKError.isInstance(error) && error.message,
    );
  },

  async mastra(options) {
    const sandbox = await mastra.CordonSandbox.create(options);
    const { filesystem } = sandbox;
    return translated(
      {
        async run(command, timeout) {
          const { stdout, stderr, exitCode } =
            (await sandbox.executeCommand?.(command, [], { timeout })) ?? assert.fail();
          return { text: stdout + stderr, exitCode };
        },
        read: (path) => filesystem.readFile(path) as Promise<Buffer>,
        write: (path, bytes) => filesystem.writeFile(path, bytes),
        list: async (path) => (await filesystem.readdir(path)).map(({ name }) => name),
        remove: (path) => filesystem.deleteFile(path),
        close: () => sandbox.destroy(),
      },
      (error) =>
        error instanceof FileNotFoundError || error.name === "DirectoryNotFoundError"
          ? absent
          : (error instanceof FilesystemError || error instanceof MastraError) && error.message,
    );
  },
};
