import { spawnSync } from "node:child_process";
import { runParams, runToEnd } from "./call.js";
import { checkArgv, checkOptions, split, toFlags, toWords } from "./checks.js";
import { Connection } from "./connection.js";
import type { ConfineOptions, RunOptions } from "./options.js";
import { cannotStart, program, readAnswer } from "./program.js";
import { type ConfinedArgv, CordonError, type RunResult } from "./results.js";

export type { Job } from "./job.js";
export type * from "./options.js";
export * from "./results.js";
export { Sandbox } from "./sandbox.js";
export * from "./sessions.js";
export { changes, history, netChanges, prune, redo, undo } from "./steps.js";
export { program };

/** The settings that make cordon the runner of `@deepseek-ai/dsh-sandbox-local`. */
export const harnessRunner = {
  runnerCommand: [program, "compat", "bwrap"],
  runnerFailureSignatures: ["cordon: compat bwrap: "],
};

/** The config's default mode is for people at a command line. */
function readOnlyByDefault<Options extends RunOptions>(options: Options): Options {
  return (options.mode ?? options.preset ?? options.session) === undefined
    ? { ...options, mode: "read-only" }
    : options;
}

/** Wraps `argv` for a caller that spawns it itself. Throws a CordonError rather than return it bare. */
export function confine(argv: readonly string[], options: ConfineOptions = {}): ConfinedArgv {
  const words = [...toWords("confine", readOnlyByDefault(options)), "--", ...checkArgv(argv)];
  const { error, ...ending } = spawnSync(program, words, {
    encoding: "utf8",
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  if (error) throw cannotStart(error);
  const confined = readAnswer<ConfinedArgv>(ending);
  // Node would spawn it with other paths than those that the policy means.
  if ("argv_base64" in confined)
    throw new CordonError("USAGE", "a path of the policy is not UTF-8; use run()");
  return confined;
}

/**
 * Runs one command of your own to its end, with every process that it started, and connects just for that. Rejects
 * with a CordonError if cordon failed. For a model's commands, or for many, use a Sandbox.
 */
export async function run(
  argv: readonly string[],
  { cwd, env, ...options }: RunOptions = {},
): Promise<RunResult> {
  const [flags, own] = split("sandbox", readOnlyByDefault(options));
  checkOptions("command", own);
  if (own.onQuestion) {
    if (flags.approver !== undefined || flags.answeredBy !== undefined)
      throw new CordonError("USAGE", "'onQuestion' cannot be used with 'approver' or 'answeredBy'");
    flags.answeredBy = "anyone";
  }
  if (flags.session === undefined) flags.undo ??= false;
  const params = runParams(checkArgv(argv), { ...own, keep: "start" });
  own.signal?.throwIfAborted();
  const connection = new Connection("run", toFlags("sandbox", flags), { cwd, env });
  return runToEnd(connection, params, own).finally(() => connection.close());
}
