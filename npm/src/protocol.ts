// The messages of `cordon sdk`: JSON-RPC 2.0, one a line, with bytes in base64. Both ends are one build.
import type * as results from "./results.js";

export interface Description {
  session: string;
  workspace: string;
  context: string;
  timeout_ms: number;
  /** Those of `cordon mcp`. */
  tools: { name: string; description: string; inputSchema: { properties: Record<string, object> } }[];
}

/** Each grant goes under its name among a tool's arguments. */
export interface CallParams {
  escalate?: string;
  justification?: string;
  /** The tool with which the notices tell a model to ask for more. */
  retry_tool?: string;
}

export interface RunParams extends CallParams {
  argv?: string[];
  script?: string;
  cwd?: string;
  variables?: string[];
  timeout_ms?: number;
  keep_running?: boolean;
  keep?: "start" | "end" | "nothing";
  /** These bring the notices `output` and `started`. */
  streams?: boolean;
  job?: boolean;
  /** Either one takes `input`. */
  stdin?: boolean;
  terminal?: boolean;
}

export interface FileAnswer extends results.FileResult {
  failure?: { code: string; message: string; errno?: string };
  bytes: string;
  entries?: results.DirectoryEntry[];
  replacements?: number;
}

export interface UndoAnswer extends results.NetChanges {
  not_restored: string[];
  merged: string[];
  overwritten: string[];
  conflicts: string[];
  conflict_reasons: string[];
  can_force: boolean;
}

export interface Methods {
  describe: [object, Description];
  run: [RunParams, results.CommandResult];
  /** Without bytes, it ends the input. */
  input: [{ call: number; bytes: string }, { written: boolean }];
  /** The words are those of `cordon_file`. */
  file: [CallParams & { words: string[]; bytes?: string }, FileAnswer];
  tool: [{ name: string; arguments: unknown }, { text: string; is_error: boolean }];
  history: [object, { steps: results.Step[] }];
  changes: [object, results.NetChanges];
  undo: [object, UndoAnswer];
  prune: [object, results.PruneResult];
}

export type Sent =
  | { method: "cancel"; params: { call: number } }
  | { method: "taken"; params: { call: number; bytes: number } }
  | { method: "answer"; params: { call: number; question: string; answer: results.Answer | "pass" } };

export type Notice =
  | { method: "started"; params: { call: number } }
  | { method: "output"; params: { call: number; stream: "stdout" | "stderr"; bytes: string } }
  | { method: "question"; params: { call: number; question: results.Question } }
  | { method: "withdrawn"; params: { call: number } };

export interface Reply {
  /** Absent if cordon could not start, and then the error's `code` is cordon's, which `data` is otherwise. */
  id?: number;
  result?: unknown;
  error?: { code: number | string; message: string; data?: string };
}
