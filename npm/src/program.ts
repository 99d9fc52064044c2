import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import type { Place } from "./options.js";
import { CordonError } from "./results.js";

/** The path of this package's own `cordon`. */
export const program: string = fileURLToPath(new URL("../bin/cordon", import.meta.url));

export interface Ending {
  status: number | null;
  stdout: string;
  stderr: string;
}

export function cannotStart(cause: unknown, cwd?: string): CordonError {
  if (cwd !== undefined && !existsSync(`${cwd}/.`)) {
    return new CordonError("SPAWN_FAILED", `the working directory '${cwd}' cannot be entered`, { cause });
  }
  const code = (cause as NodeJS.ErrnoException).code === "E2BIG" ? "SPAWN_FAILED" : "SANDBOX_UNAVAILABLE";
  return new CordonError(code, `cannot start ${program}: ${(cause as Error).message}`, { cause });
}

/** Runs the program to its end. */
export async function invoke(words: string[], { cwd, env }: Place): Promise<Ending> {
  try {
    const child = spawn(program, words, { cwd, env, stdio: ["ignore", "pipe", "pipe"] });
    const [stdout, stderr, [status]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    return { status, stdout, stderr };
  } catch (cause) {
    throw cannotStart(cause, cwd);
  }
}

/** For a command that was given `--json`. */
export function readAnswer<Answer>({ stdout, stderr }: Ending): Answer {
  let answer: Answer & { error?: { code: string; message: string } };
  try {
    answer = JSON.parse(stdout);
  } catch (cause) {
    throw new CordonError("SANDBOX_UNAVAILABLE", `cordon ended without a result. ${stderr}`.trim(), {
      cause,
    });
  }
  if (answer.error) throw new CordonError(answer.error.code, answer.error.message);
  return answer;
}

/** For the other commands. Their last line is the error, which ends in its code unless that is USAGE. */
export function readText(ending: Ending): string {
  if (ending.status === 0) return ending.stdout;
  const said = (ending.stderr.trim().split("\n").at(-1) ?? "").replace(/^cordon: /, "");
  if (ending.status !== 125)
    throw new CordonError("SANDBOX_UNAVAILABLE", `cordon ended without a result. ${said}`.trim());
  const [, message = said, code = "USAGE"] = /^(.*) \[([A-Z_]+)\]$/.exec(said) ?? [];
  throw new CordonError(code, message);
}
