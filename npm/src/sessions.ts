import { toWords } from "./checks.js";
import type { NewSessionOptions, SessionOptions } from "./options.js";
import { invoke, readAnswer, readText } from "./program.js";
import type { RunningCall } from "./results.js";

/** Starts a session, and resolves with its id. */
export async function newSession({ cwd, env, ...flags }: NewSessionOptions = {}): Promise<string> {
  const mode = flags.mode ?? ((flags.preset ?? flags.parent) ? undefined : "read-only");
  return readText(await invoke(toWords("session new", { ...flags, mode }), { cwd, env })).trim();
}

/** What the session's calls have left running. */
export async function sessionProcesses(
  id: string,
  { cwd, env, ...flags }: SessionOptions = {},
): Promise<RunningCall[]> {
  const ending = await invoke([...toWords("session ps", flags), "--json", id], { cwd, env });
  if (ending.status !== 0) readAnswer(ending);
  return ending.stdout.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
}

/** Ends all of that. */
export async function stopSession(id: string, { cwd, env, ...flags }: SessionOptions = {}): Promise<void> {
  readText(await invoke([...toWords("session stop", flags), id], { cwd, env }));
}
