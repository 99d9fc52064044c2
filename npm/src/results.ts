// What the program prints as JSON, under the same names. Backends, gaps, guards, rules and codes are open sets.

export type ConfinedMode = "read-only" | "workspace-write";
export type Mode = ConfinedMode | "danger-full-access";
export type Enforcement = "full" | "partial";
export type NetworkAccess = "open" | "closed" | "listed-hosts";
export type Guards = Record<string, "enforced" | "best-effort" | "off">;

export interface Denial {
  operation: string;
  /** Absolute, with links resolved; HOST:PORT under the `network` rule. */
  path: string;
  /** The exact bytes, if they are not UTF-8. */
  path_base64?: string;
  program: string;
  count: number;
  /** Noise that the program shrugs off. */
  benign: boolean;
  rule: string;
}

export interface SandboxFacts {
  mode: Mode;
  workspace: string;
  backend: string;
  /** Null under danger-full-access, as is `evidence`. */
  enforcement: Enforcement | null;
  gaps: string[];
  /** The strength of each guard: `network: "off"` is an open network. */
  guards: Guards;
  network_access: NetworkAccess;
  denied: boolean;
  evidence: "kernel" | "stderr" | null;
  denials: Denial[];
  denials_omitted: number;
  interrupted_calls: number;
  suggested_writes: string[];
  suggested_reads: string[];
  suggested_sockets: string[];
  suggested_hosts: string[];
  suggested_local_ports?: string[];
  /** Hidden paths that may be why the command failed. */
  hidden_suspects?: string[];
  /** The target, unless it ran on this machine. */
  in?: string;
  /** With `ask`: what was asked for while the command waited. */
  granted?: { write: string[]; hosts: string[] };
  declined?: { write: string[]; hosts: string[] };
  /** What a rule on commands covered, and was let through. `effect` says what cannot be undone. */
  allowed_commands?: { command: string; effect?: string }[];
  notes: string[];
}

/** What a command did in the workspace, its repository and the granted paths. */
export interface Changes {
  /** For `cordon undo`. Absent if nothing changed, and in a dry run. */
  step?: number;
  /** If these are several steps, of which `step` is the last. */
  first_step?: number;
  dry_run?: true;
  /** From a scan before and after the command, so they include what anyone else did meanwhile. */
  scanned?: true;
  created: number;
  modified: number;
  deleted: number;
  moved: number;
  /** Changed paths inside `.git`, which the four counts leave out. */
  in_git: number;
  /** Otherwise `reason` says what could not be saved. */
  complete: boolean;
  reason?: string;
  paths: { path: string; change: "created" | "modified" | "deleted" | "moved"; from?: string }[];
  paths_omitted: number;
  /** The changed paths that something outside the sandbox will run or obey. */
  runs_outside: string[];
  notes: string[];
}

export interface Step {
  step: number;
  /** In seconds since 1970. */
  time: number;
  label: string;
  session: string | null;
  undone: boolean;
  /** Its command has not ended, so it may grow. */
  running: boolean;
  /** How many files it may still be writing. */
  writing: number;
  agent?: string;
  /** Which of the agent's prompts it belongs to, from 1, and how that begins. */
  prompt?: number;
  prompt_text?: string;
  changes: Changes;
}

/** Several steps, newest first, and what they changed in all. */
export interface NetChanges {
  steps: Step[];
  changes: Changes;
}

export interface UndoResult {
  /** Those that were taken back or put back, newest first. */
  steps: number[];
  /** Otherwise `notes` says what did not come back as it was. */
  complete: boolean;
  notes: string[];
  /** What doing so changed. */
  changes: Changes;
  /** Files that keep a later edit. */
  merged: string[];
  /** Paths whose later changes `force` has overwritten. */
  overwritten: string[];
}

export interface PruneResult {
  freed_bytes: number;
  /** What the store still holds, largest first. */
  kept: { project: string; steps: number; bytes: number }[];
}

/** Only a person may choose `session` or `project`. They count as `allow`, which is once, unless offered. */
export type Answer = "allow" | "session" | "project" | "deny";

export interface Question {
  id: string;
  /** Safe to print. The other strings come from the command or the model, and are not. */
  prompt: string;
  answers: Answer[];
  session: string;
  workspace: string;
  tool: string;
  command: string;
  directory: string;
  mode: Mode;
  detail?: string;
  widening: {
    mode?: Mode;
    write?: string[];
    read?: string[];
    sockets?: string[];
    hosts?: string[];
    local_ports?: string[];
    publish?: string[];
    commands?: string[];
  };
  justification: string;
}

/** A call whose processes run on. */
export interface RunningCall {
  command: string;
  started: string;
  processes: { pid: number; host_pid: number; command: string }[];
  /** What they were refused after the call's result. */
  denials: Denial[];
  limit_exceeded?: "memory" | "processes";
  limit?: number;
  peak?: number;
}

export interface RunResult {
  schema_version: number;
  exit_code: number | null;
  signal: string | null;
  timed_out: boolean;
  leftover_processes: number;
  /** With `keepRunning`, if any run on. */
  kept_processes?: number;
  /** The command was ended for this. `limit` and `peak` are in bytes, or in processes and threads. */
  limit_exceeded?: "memory" | "processes";
  limit?: number;
  peak?: number;
  stdout: string;
  stderr: string;
  /** The exact bytes, if they are not UTF-8. */
  stdout_base64?: string;
  stderr_base64?: string;
  /** How much was not kept. */
  stdout_omitted_bytes?: number;
  stderr_omitted_bytes?: number;
  sandbox: SandboxFacts;
  /** With `undo` or `dryRun`. */
  changes?: Changes;
}

export interface CommandResult extends RunResult {
  /** With `keep: "end"`: where a stream that was cut is saved from its start. Commands can read it. */
  stdout_file?: string;
  stderr_file?: string;
  /** What a model should be told besides the output: refusals and what to do about them, cuts and losses. */
  notices: string[];
}

export interface FileResult {
  sandbox: SandboxFacts;
  changes?: Changes;
  /** As a command's. */
  notices: string[];
}

export interface FileInfo {
  type: "file" | "directory" | "symlink" | "other";
  size: number;
  /** In milliseconds since 1970. */
  modified_ms: number;
}

export interface DirectoryEntry extends FileInfo {
  name: string;
  /** The exact bytes, if they are not UTF-8. */
  name_base64?: string;
}

export interface RunnerFailureRule {
  allowed_exit_codes?: number[];
  fatal_signatures: string[];
  informational_lines: string[];
}

/** Spawn `argv` with nothing else, and the command is confined as stated here or does not run. */
export interface ConfinedArgv {
  schema_version: number;
  argv: string[];
  mode: ConfinedMode;
  workspace: string;
  backend: string;
  enforcement: Enforcement;
  gaps: string[];
  /** The strength of each guard: `network: "off"` is an open network. */
  guards: Guards;
  network_access: NetworkAccess;
  denial_signatures: string[];
  runner_failure_rules: RunnerFailureRule[];
}

/** cordon refused or failed. A command that ran and failed is a result, not an error. */
export class CordonError extends Error {
  override name = "CordonError";

  constructor(
    /** Such as `USAGE`, `SANDBOX_UNAVAILABLE` or `APPROVAL_REJECTED`. */
    readonly code: string,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** A file operation that was refused, with the code `FS_SANDBOX_DENIED`, or that failed. */
export class FileError extends CordonError {
  constructor(
    code: string,
    message: string,
    /** Such as `ENOENT` or `EISDIR`, if one says what happened. A refusal has `EACCES`. */
    readonly errno: string | undefined,
    readonly result: FileResult,
  ) {
    super(code, message);
  }
}

/** Later changes are in the way of an undo or a redo, so nothing was done. */
export class UndoConflict extends CordonError {
  constructor(
    message: string,
    readonly conflicts: { path: string; reason: string }[],
    /** Whether `force` would get past them all. */
    readonly canForce: boolean,
  ) {
    super("UNDO_CONFLICT", message);
  }
}
