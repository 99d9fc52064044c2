import type { Context } from "@deepseek-ai/cordis";
import {
  type ConfinedArgv,
  type SandboxPolicy,
  SandboxProvider,
  SandboxUnavailableError,
} from "@deepseek-ai/dsh-sandbox";
import { toFlags } from "./checks.js";
import { type ConfineOptions, CordonError, confine } from "./index.js";
import { invoke, readAnswer } from "./program.js";

/** The harness chooses the mode and the workspace, call by call. */
export type Config = Omit<ConfineOptions, "workspace" | "mode" | "announce">;

/** Releases after 0.1.0 add the roots. */
export type Policy = SandboxPolicy & { additionalWritableRoots?: readonly string[] };

/** Provides `ctx.sandbox`, in place of `@deepseek-ai/dsh-sandbox-local`. */
export default class CordonSandbox extends SandboxProvider {
  constructor(
    ctx: Context,
    private readonly options: Config = {},
  ) {
    // A bad option fails the plugin's start rather than its first command.
    toFlags("confine", options);
    super(ctx);
  }

  /** It returns no promise, which suits both the releases that await it and those that do not. */
  confine(argv: readonly string[], policy: Policy, signal?: AbortSignal): ConfinedArgv {
    signal?.throwIfAborted();
    try {
      const confined = confine(argv, { ...this.optionsFor(policy), announce: true });
      return {
        argv: confined.argv,
        enforcement: confined.enforcement,
        denialSignatures: confined.denial_signatures,
        runnerFailureRules: confined.runner_failure_rules.map((rule) => ({
          allowedExitCodes: rule.allowed_exit_codes,
          fatalSignatures: rule.fatal_signatures,
          informationalLines: rule.informational_lines,
        })),
      };
    } catch (error) {
      // The harness tells a broken sandbox from other errors by this class.
      throw error instanceof CordonError
        ? new SandboxUnavailableError(policy.mode, `cordon: ${error.message}`)
        : error;
    }
  }

  /** What a command could do with this path. `cordon/cordis-fs` asks. */
  async why(path: string, policy: Policy): Promise<{ readable: boolean; writable: boolean; rule: string }> {
    const flags = toFlags("confine", { ...this.optionsFor(policy), passDescriptor: undefined });
    return readAnswer(await invoke(["why", "--json", ...flags, "--", path], {}));
  }

  private optionsFor({
    mode,
    workspaceRoot: workspace,
    additionalWritableRoots = [],
  }: Policy): ConfineOptions {
    // A path that cordon is given is writable in read-only too.
    const write = [...(this.options.write ?? []), ...(mode === "read-only" ? [] : additionalWritableRoots)];
    return { ...this.options, mode, workspace, write };
  }
}
