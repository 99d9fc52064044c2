import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import type { Place } from "./options.js";
import { CordonError } from "./results.js";

/** The path of this package's own `cordon`. */
export const program: string = fileURLToPath(new URL("../bin/cordon", import.meta.url));

const graceMs = 3000;

export interface Invocation extends Place {
  input?: string | Uint8Array;
  signal?: AbortSignal;
  /** Gets each line that cordon itself says, as it comes. */
  onLine?: (line: string) => void;
}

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

/** Runs the program to its end. After an abort, it rejects with the signal's reason. */
export async function invoke(
  words: string[],
  { cwd, env, input, signal, onLine }: Invocation,
): Promise<Ending> {
  signal?.throwIfAborted();
  const finished = new AbortController();
  const ending: Ending = { status: null, stdout: "", stderr: "" };
  try {
    const child = spawn(program, words, { cwd, env });
    const end = () => {
      child.kill("SIGTERM");
      setTimeout(() => child.kill("SIGKILL"), graceMs).unref();
    };
    signal?.addEventListener("abort", end, { signal: finished.signal });
    // A command need not read its input.
    child.stdin.on("error", () => {}).end(input);
    child.stderr.setEncoding("utf8").on("data", (piece: string) => {
      const lineStart = ending.stderr.lastIndexOf("\n") + 1;
      ending.stderr += piece;
      for (const line of ending.stderr.slice(lineStart).split("\n").slice(0, -1)) onLine?.(line);
    });
    [ending.stdout, [ending.status]] = await Promise.all([text(child.stdout), once(child, "close")]);
  } catch (cause) {
    throw cannotStart(cause, cwd);
  } finally {
    finished.abort();
  }
  signal?.throwIfAborted();
  return ending;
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

export function toldLines({ stderr }: Ending): string[] {
  return stderr.split("\n").flatMap((line) => (line ? [line.replace(/^cordon: /, "")] : []));
}

/** For the other commands. Their last line is the error, which ends in its code unless that is USAGE. */
export function readText(ending: Ending): string {
  if (ending.status === 0) return ending.stdout;
  const said = toldLines(ending).at(-1) ?? "";
  if (ending.status !== 125)
    throw new CordonError("SANDBOX_UNAVAILABLE", `cordon ended without a result. ${said}`.trim());
  const [, message = said, code = "USAGE"] = /^(.*) \[([A-Z_]+)\]$/.exec(said) ?? [];
  throw new CordonError(code, message);
}
