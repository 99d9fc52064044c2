import { type ConfinedMode, CordonError, type Mode } from "./results.js";

/** Each of these is the flag of the same name. */
export interface PolicyOptions {
  workspace?: string;
  write?: readonly string[];
  temp?: "shared" | "private";
  protect?: readonly string[];
  hide?: readonly string[];
  network?: "on" | "off";
  allowHost?: readonly string[];
  allowSocket?: readonly string[];
  publish?: readonly number[];
  allowLocal?: readonly number[];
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

export interface RunFlags extends PolicyOptions {
  /** Without it, a preset or a session: `read-only`. */
  mode?: Mode;
  /** In seconds. */
  timeout?: number;
  session?: string;
  /** What the command leaves behind runs on in its session. */
  keepRunning?: boolean;
  escalate?: Mode;
  escalateWrite?: readonly string[];
  justification?: string;
  approver?: string;
  /** Save what the command changes, for `cordon undo`, and report it as `changes`. Default: under a session. */
  undo?: boolean;
  dryRun?: boolean;
}

export interface RunOptions extends RunFlags {
  /** Where the command starts, and where relative paths do. Default: this process's directory. */
  cwd?: string;
  /** For the command and for cordon, which finds its config and state by it. */
  env?: NodeJS.ProcessEnv;
  input?: string | Uint8Array;
  /** Ends the command with all its processes; then the promise rejects with the signal's reason. */
  signal?: AbortSignal;
}

type Kinds<Options> = Record<keyof Options, "string" | "number" | "boolean" | "list" | "numbers">;

const policyKinds: Kinds<PolicyOptions> = {
  workspace: "string",
  write: "list",
  temp: "string",
  protect: "list",
  hide: "list",
  network: "string",
  allowHost: "list",
  allowSocket: "list",
  publish: "numbers",
  allowLocal: "numbers",
  memory: "string",
  maxProcesses: "number",
  device: "list",
  preset: "string",
  backend: "string",
  requireFull: "boolean",
  noWatch: "boolean",
  config: "string",
};

const kinds: { confine: Kinds<ConfineOptions>; run: Kinds<RunFlags> } = {
  confine: { ...policyKinds, mode: "string", announce: "boolean", passDescriptor: "numbers" },
  run: {
    ...policyKinds,
    mode: "string",
    timeout: "number",
    session: "string",
    keepRunning: "boolean",
    escalate: "string",
    escalateWrite: "list",
    justification: "string",
    approver: "string",
    undo: "boolean",
    dryRun: "boolean",
  },
};

function isArrayOf(type: string, value: unknown): boolean {
  return Array.isArray(value) && value.every((item) => typeof item === type);
}

function toFlags(name: string, value: unknown, kind: string | undefined): string[] {
  // A misspelt `hide` must not pass in silence.
  if (kind === undefined) throw new CordonError("USAGE", `unknown option '${name}'`);
  if (value === undefined) return [];
  const item = kind === "list" ? "string" : kind === "numbers" ? "number" : undefined;
  if (item ? !isArrayOf(item, value) : typeof value !== kind) {
    throw new CordonError("USAGE", `'${name}' must be ${item ? `an array of ${item}s` : `a ${kind}`}`);
  }
  // The program has undo on by default, and a library has it off.
  if (name === "undo") return [];
  const flag = `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
  if (kind === "boolean") return value ? [flag] : [];
  return [value].flat().map((each) => `${flag}=${each}`);
}

/** The program's arguments. It checks the values itself. */
export function toArguments(
  command: keyof typeof kinds,
  argv: readonly string[],
  options: ConfineOptions | RunFlags,
): string[] {
  if (!isArrayOf("string", argv)) throw new CordonError("USAGE", "the command must be an array of strings");
  const known = new Map<string, string>(Object.entries(kinds[command]));
  const flags = Object.entries(options).flatMap(([name, value]) => toFlags(name, value, known.get(name)));
  if (!flags.some((flag) => /^--(mode|preset|session)=/.test(flag))) flags.push("--mode=read-only");
  const { undo, session } = options as RunFlags;
  if (command === "run" && !(undo ?? session !== undefined)) flags.push("--no-undo");
  const words = [command, "--json", ...flags, "--", ...argv];
  if (words.some((word) => word.includes("\0")))
    throw new CordonError("USAGE", "an argument holds a NUL byte");
  return words;
}
