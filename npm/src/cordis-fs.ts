import type { Context } from "@deepseek-ai/cordis";
import { FsError, type FsTarget } from "@deepseek-ai/dsh-fs";
import { SandboxedFileSystem } from "@deepseek-ai/dsh-fs-sandbox";
import type { SandboxExecutionPolicy } from "@deepseek-ai/dsh-sandbox";
import type {} from "@deepseek-ai/dsh-sandbox-policy";
import type CordonSandbox from "./cordis.js";

type Arguments<Method extends "readBytes" | "writeText" | "editText"> = Parameters<
  SandboxedFileSystem[Method]
>;

/**
 * Provides `ctx.fs`, in place of `@deepseek-ai/dsh-fs-sandbox`. It keeps that one's checks, and adds the hidden
 * and protected paths of the `cordon/cordis` plugin.
 */
export default class CordonFileSystem extends SandboxedFileSystem {
  static override inject = ["sandboxPolicy", "sandbox"];

  override async readText(target: FsTarget, signal?: AbortSignal) {
    await admit(this.ctx, "read", target);
    return super.readText(target, signal);
  }

  override async streamText(target: FsTarget, signal?: AbortSignal) {
    await admit(this.ctx, "read", target);
    return super.streamText(target, signal);
  }

  override async readBytes(...given: Arguments<"readBytes">) {
    await admit(this.ctx, "read", given[0]);
    return super.readBytes(...given);
  }

  override async listDir(target: FsTarget, signal?: AbortSignal) {
    await admit(this.ctx, "read", target);
    return super.listDir(target, signal);
  }

  override async writeText(...given: Arguments<"writeText">) {
    await admit(this.ctx, "write", given[0], given[4]);
    return super.writeText(...given);
  }

  override async editText(...given: Arguments<"editText">) {
    await admit(this.ctx, "write", given[0], given[4]);
    return super.editText(...given);
  }
}

async function admit(
  ctx: Context,
  access: "read" | "write",
  target: FsTarget,
  given?: SandboxExecutionPolicy,
) {
  const policy = given ?? ctx.sandboxPolicy.resolve();
  const { mode } = policy;
  if (mode === "danger-full-access") return;
  const { readable, writable, rule } = await (ctx.sandbox as CordonSandbox).why(target.targetKey, {
    ...policy,
    mode,
  });
  if (access === "read" ? readable : writable) return;
  throw new FsError(
    `cannot ${access} "${target.displayPath}": file access denied under ${mode} mode, by cordon's rule '${rule}'`,
    "FS_SANDBOX_DENIED",
  );
}
