import { type Answer, type ConfinedMode, CordonError, type Mode, type Question } from "./results.js";

/** Each of these is the flag of the same name. */
export interface PolicyOptions {
  workspace?: string;
  write?: readonly string[];
  temp?: "shared" | "private";
  protect?: readonly string[];
  hide?: readonly string[];
  read?: readonly string[];
  network?: "on" | "off";
  allowHost?: readonly string[];
  allowSocket?: readonly string[];
  publish?: readonly number[];
  allowLocal?: readonly number[];
  /** The names of credentials that the command logs in with, and cannot see. */
  credential?: readonly string[];
  /** Patterns such as `"make deploy"`, or `"@irreversible"`. `confine` takes none. */
  askBefore?: readonly string[];
  refuse?: readonly string[];
  allowCommand?: readonly string[];
  /** Such as `"4G"`. */
  memory?: string;
  maxProcesses?: number;
  device?: readonly string[];
  preset?: string;
  backend?: string;
  requireFull?: boolean;
  noWatch?: boolean;
  config?: string;
}

export interface ConfineOptions extends PolicyOptions {
  /** Without it or a preset: `read-only`. */
  mode?: ConfinedMode;
  /** After a failed run, print the observed refusals on stderr, and match those lines. */
  announce?: boolean;
  /** Descriptors that the command inherits if they are open: pipes or socket pairs. */
  passDescriptor?: readonly number[];
}

interface Target {
  /** Such as `"podman:NAME"` or `"ssh:HOST"`. The other options' paths are then that place's, but for `cwd`. */
  in?: string;
}

export interface RunFlags extends PolicyOptions, Target {
  /** Without it, a preset or a session: `read-only`. */
  mode?: Mode;
  /** In seconds. */
  timeout?: number;
  session?: string;
  /** What the command leaves behind runs on in its session. */
  keepRunning?: boolean;
  escalate?: Mode;
  escalateWrite?: readonly string[];
  escalateRead?: readonly string[];
  escalateSocket?: readonly string[];
  escalateHost?: readonly string[];
  escalatePublish?: readonly number[];
  escalateLocal?: readonly number[];
  justification?: string;
  approver?: string;
  answeredBy?: "anyone" | "approver" | "cordon-approve";
  /** A refused call waits while someone is asked. */
  ask?: boolean;
  /** Save what the command changes, for `cordon undo`, and report it as `changes`. Default: under a session. */
  undo?: boolean;
  dryRun?: boolean;
}

/** The signal aborts once the run has ended or has another question. If this throws, so does the run. */
export type QuestionHandler = (question: Question, withdrawn: AbortSignal) => Answer | Promise<Answer>;

export interface Place {
  /** Where the command starts, and where relative paths do. Default: this process's directory. */
  cwd?: string;
  /** For the command and for cordon, which finds its config and state by it. */
  env?: NodeJS.ProcessEnv;
}

export interface RunOptions extends RunFlags, Place {
  input?: string | Uint8Array;
  /** Ends the command with all its processes; then the promise rejects with the signal's reason. */
  signal?: AbortSignal;
  /**
   * Answers the escalation, and with `ask` each refused call, in place of the approver program.
   * It goes through `cordon approve`, which is what the log then names.
   */
  onQuestion?: QuestionHandler;
}

export interface SessionOptions extends Place {
  config?: string;
}

export interface NewSessionOptions extends SessionOptions, Target {
  workspace?: string;
  /** Without it, a preset or a parent: `read-only`. */
  mode?: Mode;
  approval?: "ask" | "never";
  preset?: string;
  parent?: string;
  fork?: boolean;
}

export interface ProjectOptions extends Place, Target {
  /** Default: the project that `cwd` is in. */
  workspace?: string;
  config?: string;
}

export interface HistoryOptions extends ProjectOptions {
  /** Only the steps that changed this file or directory. */
  path?: string;
  session?: string;
  /** Only so many of the newest. */
  limit?: number;
}

export interface PruneOptions extends ProjectOptions {
  /** Also drop all of this project's steps. */
  force?: boolean;
}

/** With nothing set, the newest step that is not undone. */
export interface StepChoice {
  step?: number;
  /** Numbers, and ranges such as "3..5". */
  steps?: readonly (number | `${number}..${number}`)[];
  /** That step and every later one. */
  since?: number;
  /** Only this session's steps: all of them, unless others are named. */
  session?: string;
  /** The steps of an agent's last prompt that is not undone. */
  prompt?: boolean;
}

export interface RedoOptions extends ProjectOptions {
  step?: number;
  /** Also overwrite later changes that are in the way. They are saved. */
  force?: boolean;
  /** Give the same result, and change nothing. */
  preview?: boolean;
}

export interface UndoOptions extends RedoOptions, StepChoice {
  /** Restore only these files or directories. */
  path?: readonly string[];
  /** Leave these as they are. */
  except?: readonly string[];
}

type Kinds<Options> = Record<
  Exclude<keyof Options, keyof Place>,
  "string" | "number" | "boolean" | "list" | "numbers" | "steps"
>;

const policyKinds: Kinds<PolicyOptions> = {
  workspace: "string",
  write: "list",
  temp: "string",
  protect: "list",
  hide: "list",
  read: "list",
  network: "string",
  allowHost: "list",
  allowSocket: "list",
  publish: "numbers",
  allowLocal: "numbers",
  credential: "list",
  askBefore: "list",
  refuse: "list",
  allowCommand: "list",
  memory: "string",
  maxProcesses: "number",
  device: "list",
  preset: "string",
  backend: "string",
  requireFull: "boolean",
  noWatch: "boolean",
  config: "string",
};

const sessionKinds: Kinds<SessionOptions> = { config: "string" };
const projectKinds: Kinds<ProjectOptions> = { in: "string", workspace: "string", config: "string" };
const redoKinds: Kinds<RedoOptions> = {
  ...projectKinds,
  step: "number",
  force: "boolean",
  preview: "boolean",
};
const choiceKinds: Kinds<StepChoice> = {
  step: "number",
  steps: "steps",
  since: "number",
  session: "string",
  prompt: "boolean",
};

const kinds = {
  confine: {
    ...policyKinds,
    mode: "string",
    announce: "boolean",
    passDescriptor: "numbers",
  } satisfies Kinds<ConfineOptions>,
  run: {
    ...policyKinds,
    mode: "string",
    in: "string",
    timeout: "number",
    session: "string",
    keepRunning: "boolean",
    escalate: "string",
    escalateWrite: "list",
    escalateRead: "list",
    escalateSocket: "list",
    escalateHost: "list",
    escalatePublish: "numbers",
    escalateLocal: "numbers",
    justification: "string",
    approver: "string",
    answeredBy: "string",
    ask: "boolean",
    undo: "boolean",
    dryRun: "boolean",
  } satisfies Kinds<RunFlags>,
  history: {
    ...projectKinds,
    path: "string",
    session: "string",
    limit: "number",
  } satisfies Kinds<HistoryOptions>,
  "history --prune": { ...projectKinds, force: "boolean" } satisfies Kinds<PruneOptions>,
  changes: { ...projectKinds, ...choiceKinds },
  undo: { ...redoKinds, ...choiceKinds, path: "list", except: "list" } satisfies Kinds<UndoOptions>,
  redo: redoKinds,
  "session new": {
    ...sessionKinds,
    in: "string",
    workspace: "string",
    mode: "string",
    approval: "string",
    preset: "string",
    parent: "string",
    fork: "boolean",
  } satisfies Kinds<NewSessionOptions>,
  "session ps": sessionKinds,
  "session stop": sessionKinds,
};

function isArrayOf(type: string, value: unknown): boolean {
  return Array.isArray(value) && value.every((item) => typeof item === type);
}

/** The program takes them as plain words, so none may look like a flag. */
function toSteps(value: unknown): string[] {
  if (Array.isArray(value) && value.length > 0 && value.every((each) => /^\d+(\.\.\d+)?$/.test(`${each}`)))
    return value.map(String);
  throw new CordonError(
    "USAGE",
    `'steps' must be an array of at least one number or range, such as [2, "4..6"]`,
  );
}

function toFlags(name: string, value: unknown, kind: string | undefined): string[] {
  // A misspelt `hide` must not pass in silence.
  if (kind === undefined) throw new CordonError("USAGE", `unknown option '${name}'`);
  if (value === undefined) return [];
  if (kind === "steps") return toSteps(value);
  const item = kind === "list" ? "string" : kind === "numbers" ? "number" : undefined;
  if (item ? !isArrayOf(item, value) : typeof value !== kind) {
    throw new CordonError("USAGE", `'${name}' must be ${item ? `an array of ${item}s` : `a ${kind}`}`);
  }
  if (name === "step") return [`${value}`];
  const flag = `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
  // The config may have turned these on.
  if (name === "ask" && !value) return ["--no-ask"];
  if (kind === "boolean") return value ? [flag] : [];
  return [value].flat().map((each) => `${flag}=${each}`);
}

export function withoutNul(words: string[]): string[] {
  if (words.some((word) => word.includes("\0")))
    throw new CordonError("USAGE", "an argument holds a NUL byte");
  return words;
}

/** A command of the program's, with its flags. The program checks the values itself. */
export function toWords(command: keyof typeof kinds, options: object): string[] {
  const known = new Map<string, string>(Object.entries(kinds[command]));
  const flags = Object.entries(options).flatMap(([name, value]) => toFlags(name, value, known.get(name)));
  return withoutNul([...command.split(" "), ...flags]);
}

/** The same for those that take an argv. */
export function toArguments(
  command: "confine" | "run",
  argv: readonly string[],
  options: ConfineOptions | RunFlags,
): string[] {
  if (!isArrayOf("string", argv)) throw new CordonError("USAGE", "the command must be an array of strings");
  const words = toWords(command, options);
  if (!words.some((word) => /^--(mode|preset|session)=/.test(word))) words.push("--mode=read-only");
  const { undo, session } = options as RunFlags;
  // The program has undo on by default, and a library has it off.
  if (command === "run" && !(undo ?? session !== undefined)) words.push("--no-undo");
  if (command === "run") words.push("--json");
  return withoutNul([...words, "--", ...argv]);
}
