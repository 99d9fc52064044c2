// What the adapters share: results as text for a model, and the two tools that no framework has.
import { constants } from "node:os";
import { resolve } from "node:path";
import { checkValue } from "./checks.js";
import type { CommandOptions } from "./options.js";
import { type CommandResult, CordonError, FileError, type Mode, type Question } from "./results.js";
import type { Sandbox } from "./sandbox.js";
import { grantFields, grantKinds } from "./settings.js";

/** As a shell or `timeout` would give it. */
export function exitCodeOf({ exit_code, signal, timed_out }: CommandResult): number {
  return timed_out ? 124 : (exit_code ?? 128 + (constants.signals[signal as NodeJS.Signals] ?? 0));
}

export function joinLines(...parts: string[]): string {
  return parts.reduce((text, part) => (text && part && !text.endsWith("\n") ? `${text}\n` : text) + part, "");
}

export function withNotices(text: string, notices: string[]): string {
  return joinLines(text, ...notices.map((notice) => `[${notice}]`));
}

export function outputOf({ stdout, stderr, notices }: CommandResult): string {
  return withNotices(joinLines(stdout, stderr), notices);
}

/** Throws anything but a CordonError again. */
export function explain(error: unknown): string {
  if (!(error instanceof CordonError)) throw error;
  return withNotices(error.message, error instanceof FileError ? error.result.notices : []);
}

/** Whether the sandbox itself has failed or is closed. */
export function isGone(error: unknown): error is CordonError {
  return error instanceof CordonError && ["SANDBOX_UNAVAILABLE", "CANCELLED"].includes(error.code);
}

export function errnoOf(error: unknown): string | undefined {
  return error instanceof FileError ? error.errno : undefined;
}

/** For `catch`: gives `value` if the path does not exist. */
export function ifAbsent<Value>(value: Value): (error: unknown) => Value {
  return (error) => {
    if (errnoOf(error) === "ENOENT") return value;
    throw error;
  };
}

export interface ModelTool {
  name: string;
  description: string;
  schema: {
    type: "object";
    properties: Record<string, object>;
    required: string[];
    additionalProperties: false;
  };
  /** Calling `run` then says that a person has approved this input. */
  needsApproval: boolean;
  run(input: unknown, signal?: AbortSignal): Promise<string>;
}

interface AccessRequest extends Partial<Record<(typeof grantFields)[keyof typeof grantFields], string[]>> {
  command: string;
  workdir?: string;
  justification: string;
  sandbox_permissions?: Mode;
  commands?: string[];
}

/** The paths of a grant that the person was not shown, since one that they were shown leads there. */
function unseenPaths({ widening, workspace }: Question, request: AccessRequest): string[] {
  const unseen = (granted: string[] = [], shown: string[] = []) =>
    granted.filter((path) => !shown.some((each) => each === path || resolve(workspace, each) === path));
  return [
    ...unseen(widening.write, request.writable_paths),
    ...unseen(widening.read, request.readable_paths),
    ...unseen(widening.sockets, request.sockets),
  ];
}

/** Says yes to what the person has approved, once, and leaves any other question to the sandbox's handler. */
async function runApproved(sandbox: Sandbox, request: AccessRequest, signal?: AbortSignal): Promise<string> {
  const options: CommandOptions = { cwd: request.workdir, escalate: request.sandbox_permissions, signal };
  let escalates = Boolean(request.sandbox_permissions);
  for (const [name, field] of Object.entries(grantFields)) {
    const entries = request[field];
    if (!entries?.length) continue;
    Object.assign(options, {
      [name]: grantKinds[name as keyof typeof grantKinds] === "numbers" ? entries.map(Number) : entries,
    });
    escalates = true;
  }
  if (escalates) options.justification = request.justification;
  checkValue("commands", "list", request.commands ?? []);
  const starts = new Set(request.commands);
  options.onQuestion = (question, withdrawn) => {
    if (question.widening.commands && starts.delete(question.command)) return "allow";
    // An escalation is a call's first question.
    if (!escalates || question.widening.commands) return sandbox.onQuestion?.(question, withdrawn) ?? "pass";
    escalates = false;
    const unseen = unseenPaths(question, request);
    if (unseen.length === 0) return "allow";
    throw new CordonError(
      "GRANT_REDIRECTED",
      `nothing ran, since the grant would be for ${JSON.stringify(unseen)}, which the user was not shown; ask for that`,
    );
  };
  const result = await sandbox.shell(request.command, options);
  return withNotices(outputOf(result), [`exit code: ${exitCodeOf(result)}`]);
}

/** From now on, the sandbox's refusals tell a model to use the first. */
export function modelTools(sandbox: Sandbox): ModelTool[] {
  const served = (name: string) => sandbox.description.tools.find((tool) => tool.name === name);
  const toolOf = (
    head: Pick<ModelTool, "name" | "description" | "needsApproval">,
    properties: Record<string, object>,
    required: string[],
    run: ModelTool["run"],
  ): ModelTool => ({
    ...head,
    schema: { type: "object", properties, required, additionalProperties: false },
    run: (input, signal) => run(input, signal).catch((error) => `Error: ${explain(error)}`),
  });

  const fields = [
    "command",
    "workdir",
    "justification",
    "sandbox_permissions",
    ...Object.values(grantFields),
  ];
  const bash = Object.entries(served("bash")?.inputSchema.properties ?? {});
  const commands = {
    type: "array",
    items: { type: "string" },
    description: "Command lines that a rule stopped, exactly as the refusal gave them.",
  };
  const access = toolOf(
    {
      name: "run_with_access",
      description:
        "Run one shell command with access that the sandbox has refused. The user is asked first. Use it only " +
        "after a refusal, and ask for what that named, with absolute paths.",
      needsApproval: true,
    },
    { ...Object.fromEntries(bash.filter(([name]) => fields.includes(name))), commands },
    ["command", "justification"],
    (input, signal) => runApproved(sandbox, input as AccessRequest, signal),
  );
  sandbox.retryTool = access.name;

  const others = ["changes", "undo"].flatMap((name) => served(name) ?? []);
  return [
    access,
    ...others.map(({ name, description, inputSchema }) =>
      toolOf({ name, description, needsApproval: false }, inputSchema.properties, [], (input, signal) =>
        sandbox.callTool(name, input, signal),
      ),
    ),
  ];
}
