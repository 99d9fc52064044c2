import type { Answer, ConfinedMode, Mode, Question } from "./results.js";
import type { Grants, Settings } from "./settings.js";

/** Each of these is the flag of the same name. `Settings` is generated from cordon's table of them. */
export interface PolicyOptions extends Omit<Settings, "mode"> {
  workspace?: string;
  preset?: string;
  backend?: string;
  /** The same as `watch: false`. */
  noWatch?: boolean;
  config?: string;
}

export interface ConfineOptions extends Omit<PolicyOptions, "undo" | "dryRun" | "ask"> {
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

export interface Place {
  /** Where cordon starts, and where relative paths do. Default: this process's directory. */
  cwd?: string;
  /** For commands and for cordon, which finds its config and state by it. Never fill it from a model. */
  env?: NodeJS.ProcessEnv;
}

/**
 * `pass` leaves the question to the approver program, or to a `cordon approve` that is waiting. The signal aborts
 * if the question is withdrawn. If this throws, nothing is granted, the command is ended, and the call rejects.
 */
export type QuestionHandler = (
  question: Question,
  withdrawn: AbortSignal,
) => Answer | "pass" | Promise<Answer | "pass">;

/** The defaults are those of `cordon mcp`. */
export interface SandboxOptions extends PolicyOptions, Target, Place {
  mode?: Mode;
  /** Carry on this session, whose policy the other options can only narrow. Default: a new one. */
  session?: string;
  approver?: string;
  answeredBy?: "anyone" | "approver" | "cordon-approve";
  /** Answers escalations, rules on commands, and with `ask` each refused call while it waits. */
  onQuestion?: QuestionHandler;
}

/** What every call of a sandbox takes. The `escalate` options ask for more, for this call alone. */
export interface CallOptions extends Grants {
  escalate?: Mode;
  justification?: string;
  /** Ends the command with all its processes; then the promise rejects with the signal's reason. */
  signal?: AbortSignal;
  /** In place of the sandbox's. */
  onQuestion?: QuestionHandler;
}

/** Gets the output as it comes. While the promises that it returns are pending, the command is held back. */
export type OutputHandler = (stream: "stdout" | "stderr", bytes: Buffer) => unknown;

interface ProcessOptions extends CallOptions {
  /** Where it starts. Default: the workspace, which is also where a relative one starts. */
  cwd?: string;
  /** Variables besides the sandbox's, which are without those whose names look secret. */
  addEnv?: NodeJS.ProcessEnv;
  /** In seconds. Default: that of `[shell]` in the config, and none for a job. */
  timeout?: number;
  /** What the command leaves behind runs on until the sandbox closes. */
  keepRunning?: boolean;
  onOutput?: OutputHandler;
}

export interface CommandOptions extends ProcessOptions {
  input?: string | Uint8Array;
  /** What the result has of each stream: the first 16 MiB, the last 64 kB, or nothing. */
  keep?: "start" | "end" | "nothing";
}

export interface JobOptions extends ProcessOptions {
  /** Keep its input open, for `write`. */
  stdin?: boolean;
  /** Run it on a terminal, which takes `write`, and whose screen text comes as stdout. */
  terminal?: boolean;
}

/** Without a mode, a preset or a session, it is `read-only`. `undo` is on only under a session. */
export interface RunOptions extends SandboxOptions, CallOptions {
  /** In seconds. */
  timeout?: number;
  /** What the command leaves behind runs on in its session. */
  keepRunning?: boolean;
  input?: string | Uint8Array;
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
