// Checks the names and types of options, and turns them into flags. The program checks the values.
import type * as options from "./options.js";
import { CordonError } from "./results.js";
import { grantKinds, settingKinds } from "./settings.js";

const isArrayOf = (type: string, value: unknown) =>
  Array.isArray(value) && value.every((item) => typeof item === type);

const types = {
  string: ["a string", (value) => typeof value === "string"],
  number: ["a number", (value) => typeof value === "number"],
  boolean: ["a boolean", (value) => typeof value === "boolean"],
  function: ["a function", (value) => typeof value === "function"],
  amount: ["a number or a string", (value) => typeof value === "number" || typeof value === "string"],
  seconds: [
    "a positive number of seconds",
    (value) => typeof value === "number" && value > 0 && value <= 1e9,
  ],
  list: ["an array of strings", (value) => isArrayOf("string", value)],
  numbers: ["an array of numbers", (value) => isArrayOf("number", value)],
  bytes: ["a string or a Uint8Array", (value) => typeof value === "string" || value instanceof Uint8Array],
  signal: ["an AbortSignal", (value) => value instanceof AbortSignal],
  keep: ["'start', 'end' or 'nothing'", (value) => ["start", "end", "nothing"].includes(value as string)],
  variables: [
    "an object of strings, with no '=' in a name",
    (value) =>
      typeof value === "object" &&
      Object.entries(value ?? []).every(
        ([name, text]) => !name.includes("=") && typeof (text ?? "") === "string",
      ),
  ],
  steps: [
    `an array of at least one number or range, such as [2, "4..6"]`,
    (value) =>
      Array.isArray(value) && value.length > 0 && value.every((each) => /^\d+(\.\.\d+)?$/.test(`${each}`)),
  ],
} satisfies Record<string, [string, (value: unknown) => boolean]>;

type Kind = keyof typeof types;
type Kinds<Options> = Record<keyof Options, Kind>;
type Flags<Options> = Kinds<Omit<Options, keyof options.Place | "onQuestion">>;

const policy = {
  ...settingKinds,
  workspace: "string",
  preset: "string",
  backend: "string",
  noWatch: "boolean",
  config: "string",
} as const;
const call = {
  ...grantKinds,
  escalate: "string",
  justification: "string",
  signal: "signal",
  onQuestion: "function",
} satisfies Kinds<options.CallOptions>;
const process = {
  ...call,
  cwd: "string",
  addEnv: "variables",
  timeout: "seconds",
  keepRunning: "boolean",
  onOutput: "function",
} as const;
const choice = {
  step: "number",
  steps: "steps",
  since: "number",
  session: "string",
  prompt: "boolean",
} satisfies Kinds<options.StepChoice>;
const redo = { step: "number", force: "boolean", preview: "boolean" } as const;

const known = {
  confine: {
    ...policy,
    announce: "boolean",
    passDescriptor: "numbers",
  } satisfies Flags<options.ConfineOptions>,
  sandbox: {
    ...policy,
    in: "string",
    session: "string",
    approver: "string",
    answeredBy: "string",
  } satisfies Flags<options.SandboxOptions>,
  project: { in: "string", workspace: "string", config: "string" } satisfies Flags<options.ProjectOptions>,
  "session new": {
    config: "string",
    in: "string",
    workspace: "string",
    mode: "string",
    approval: "string",
    preset: "string",
    parent: "string",
    fork: "boolean",
  } satisfies Flags<options.NewSessionOptions>,
  "session ps": { config: "string" },
  "session stop": { config: "string" },
  call,
  command: { ...process, input: "bytes", keep: "keep" } satisfies Kinds<options.CommandOptions>,
  job: { ...process, stdin: "boolean", terminal: "boolean" } satisfies Kinds<options.JobOptions>,
  history: { path: "string", session: "string", limit: "number" },
  changes: choice,
  undo: { ...redo, ...choice, path: "list", except: "list" },
  redo,
  prune: { force: "boolean" },
} satisfies Record<string, Record<string, Kind>>;

export function checkValue(name: string, kind: Kind, value: unknown): void {
  const [wanted, fits] = types[kind];
  if (!fits(value)) throw new CordonError("USAGE", `'${name}' must be ${wanted}`);
}

export function checkOptions(of: keyof typeof known, given: object): void {
  const kinds: Record<string, Kind> = known[of];
  for (const [name, value] of Object.entries(given)) {
    // A misspelt `hide` must not pass in silence.
    if (!Object.hasOwn(kinds, name)) throw new CordonError("USAGE", `unknown option '${name}'`);
    if (value !== undefined) checkValue(name, kinds[name], value);
  }
}

/** Parts the options that `of` knows from the rest. */
export function split<Options extends object>(of: keyof typeof known, given: Options): Partial<Options>[] {
  const entries = Object.entries(given);
  const part = (isKnown: boolean) => entries.filter(([name]) => Object.hasOwn(known[of], name) === isKnown);
  return [true, false].map((isKnown) => Object.fromEntries(part(isKnown)) as Partial<Options>);
}

function withoutNul(words: readonly string[]): string[] {
  if (words.some((word) => word.includes("\0")))
    throw new CordonError("USAGE", "an argument holds a NUL byte");
  return [...words];
}

export function checkArgv(argv: readonly string[]): string[] {
  if (!isArrayOf("string", argv)) throw new CordonError("USAGE", "the command must be an array of strings");
  return withoutNul(argv);
}

export function toFlags(of: keyof typeof known, given: object): string[] {
  checkOptions(of, given);
  const flags = Object.entries(given).flatMap(([name, value]) => {
    const flag = name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
    if (value === true) return [`--${flag}`];
    // The config may have turned it on. If that is to require full enforcement, it stays on.
    if (value === false) return name in settingKinds && name !== "requireFull" ? [`--no-${flag}`] : [];
    return [value ?? []].flat().map((each) => `--${flag}=${each}`);
  });
  return withoutNul(flags);
}

/** A command of the program's, with its flags. */
export function toWords(command: "confine" | `session ${"new" | "ps" | "stop"}`, given: object): string[] {
  return [...command.split(" "), ...toFlags(command, given)];
}
