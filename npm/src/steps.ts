import { type HistoryOptions, type RedoOptions, toWords, type UndoOptions } from "./options.js";
import { invoke, readAnswer, readText, toldLines } from "./program.js";
import { CordonError, type Step, type UndoResult } from "./results.js";

/** The workspace's steps that changed something, newest first, with counts but no paths. */
export async function history({ cwd, env, ...flags }: HistoryOptions = {}): Promise<Step[]> {
  const ending = await invoke([...toWords("history", flags), "--json"], { cwd, env });
  return readAnswer<{ steps: Step[] }>(ending).steps;
}

/** One step with all its paths: by default the newest that is not undone. */
export async function changes({
  cwd,
  env,
  ...flags
}: HistoryOptions & { step?: number } = {}): Promise<Step> {
  return readAnswer(await invoke([...toWords("changes", flags), "--json"], { cwd, env }));
}

async function restore(command: "undo" | "redo", { cwd, env, ...flags }: UndoOptions): Promise<UndoResult> {
  const ending = await invoke(toWords(command, flags), { cwd, env });
  if (ending.status !== 1) readText(ending);
  const steps = [...ending.stdout.matchAll(/^\w+ (?:part of )?step (\d+):/gm)].map((line) => Number(line[1]));
  const notes = toldLines(ending);
  if (ending.status === 1 && steps.length === 0) throw new CordonError("UNDO_CONFLICT", notes.join("\n"));
  return { steps, complete: notes.length === 0, notes };
}

/** Takes a step back. If a path has changed since, it does nothing and rejects with UNDO_CONFLICT. */
export async function undo(options: UndoOptions = {}): Promise<UndoResult> {
  if (options.path?.length === 0)
    throw new CordonError("USAGE", "'path' is empty; leave it out to restore the whole step");
  return restore("undo", options);
}

/** Takes an undo back: by default the last. */
export function redo(options: RedoOptions = {}): Promise<UndoResult> {
  return restore("redo", options);
}
