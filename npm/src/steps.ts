import { checkOptions, split, toFlags } from "./checks.js";
import { Connection } from "./connection.js";
import type {
  HistoryOptions,
  ProjectOptions,
  PruneOptions,
  RedoOptions,
  StepChoice,
  UndoOptions,
} from "./options.js";
import {
  CordonError,
  type NetChanges,
  type PruneResult,
  type Step,
  UndoConflict,
  type UndoResult,
} from "./results.js";

type Own<Options> = Omit<Options, keyof ProjectOptions>;

/** The steps of one project. A step is what one call changed. */
export class Steps {
  protected constructor(
    /** @internal */
    protected readonly connection: Connection,
  ) {}

  /** @internal Connects for one call. */
  static async once<Options extends ProjectOptions, Result>(
    { cwd, env, ...options }: Options,
    work: (steps: Steps, own: Own<Options>) => Promise<Result>,
  ): Promise<Result> {
    const [project, own] = split("project", options);
    const connection = new Connection("steps", toFlags("project", project), { cwd, env });
    return work(new Steps(connection), own as Own<Options>).finally(() => connection.close());
  }

  /** The steps that changed something, newest first, with counts but no paths. */
  async history(options: Own<HistoryOptions> = {}): Promise<Step[]> {
    checkOptions("history", options);
    const path = options.path === undefined ? [] : [options.path];
    return (await this.connection.request("history", { ...options, path }).result).steps;
  }

  /** One step with all its paths: by default the newest that is not undone. */
  async changes(options: { step?: number } = {}): Promise<Step> {
    const { steps, changes } = await this.netChanges(options);
    if (steps.length > 1)
      throw new CordonError("USAGE", "changes() gives one step; use netChanges() for several");
    if (steps.length === 0) throw new CordonError("NO_SUCH_STEP", "there is no such step");
    return { ...steps[0], changes };
  }

  /** What several steps changed in all. */
  async netChanges(options: StepChoice = {}): Promise<NetChanges> {
    checkOptions("changes", options);
    const params = { ...options, steps: options.steps?.map(String) };
    const { steps, changes } = await this.connection.request("changes", params).result;
    return { steps, changes };
  }

  /**
   * Takes steps back as one. If a later change is in the way, it does nothing and rejects with UndoConflict.
   * A sandbox takes back only its own session's steps, and only where it may write.
   */
  async undo(options: Own<UndoOptions> = {}): Promise<UndoResult> {
    checkOptions("undo", options);
    if (options.path?.length === 0)
      throw new CordonError("USAGE", "'path' is empty; leave it out to restore the whole step");
    return this.#restore({ ...options, steps: options.steps?.map(String) });
  }

  /** Takes back the whole of an undo: by default the last. */
  async redo(options: Own<RedoOptions> = {}): Promise<UndoResult> {
    checkOptions("redo", options);
    return this.#restore({ ...options, redo: true });
  }

  async #restore(params: object): Promise<UndoResult> {
    const { steps, changes, merged, overwritten, ...answer } = await this.connection.request("undo", params)
      .result;
    if (answer.conflicts.length > 0) {
      const conflicts = answer.conflicts.map((path, at) => ({ path, reason: answer.conflict_reasons[at] }));
      const named = conflicts.slice(0, 20).map(({ path, reason }) => `${JSON.stringify(path)} ${reason}`);
      if (conflicts.length > named.length) named.push(`and ${conflicts.length - named.length} more`);
      const message = `nothing was done, because later changes are in the way: ${named.join("; ")}`;
      throw new UndoConflict(message, conflicts, answer.can_force);
    }
    const gaps = steps
      .filter((step) => !step.changes.complete)
      .map((step) => `step ${step.step} was incomplete: ${step.changes.reason}`)
      .concat(answer.not_restored);
    const notes = [...gaps, ...changes.notes];
    return {
      steps: steps.map(({ step }) => step),
      complete: gaps.length === 0,
      notes,
      changes,
      merged,
      overwritten,
    };
  }
}

// Each of these is the method of its name, for the project that the options name.

export const history = (options: HistoryOptions = {}) =>
  Steps.once(options, (steps, own) => steps.history(own));
export const changes = (options: ProjectOptions & { step?: number } = {}) =>
  Steps.once(options, (steps, own) => steps.changes(own));
export const netChanges = (options: ProjectOptions & StepChoice = {}) =>
  Steps.once(options, (steps, own) => steps.netChanges(own));
export const undo = (options: UndoOptions = {}) => Steps.once(options, (steps, own) => steps.undo(own));
export const redo = (options: RedoOptions = {}) => Steps.once(options, (steps, own) => steps.redo(own));

/** Drops saved files that have expired or can be made again, in all projects. */
export async function prune({ cwd, env, ...options }: PruneOptions = {}): Promise<PruneResult> {
  const [own, project] = split("prune", options);
  checkOptions("prune", own);
  const connection = new Connection("steps", toFlags("project", project), { cwd, env });
  const { freed_bytes, kept } = await connection
    .request("prune", own)
    .result.finally(() => connection.close());
  return { freed_bytes, kept };
}
