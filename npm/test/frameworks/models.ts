// For each framework, a model that follows a script, and that framework's own tools for a command and an edit.
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from "@openai/agents/testing";
import { MockLanguageModelV3 } from "ai/test";

export type ToolCall = [name: string, input: Record<string, unknown>];
/** Takes the last message that the model was sent, as JSON. Gives no call when it has finished. */
export type Next = (lastMessage: string) => ToolCall | undefined;

export interface Framework {
  model(next: Next): unknown;
  shell(command: string): ToolCall;
  edit(path: string, before: string, after: string): ToolCall;
}

let calls = 0;

function langChainModel(next: Next) {
  class Scripted extends BaseChatModel {
    _llmType() {
      return "scripted";
    }

    override bindTools = () => this;

    async _generate(messages: BaseMessage[]) {
      const call = next(JSON.stringify(messages.at(-1)?.content));
      const tool_calls = call ? [{ id: `call-${++calls}`, name: call[0], args: call[1] }] : [];
      return {
        generations: [{ text: "", message: new AIMessage({ content: call ? "" : "done", tool_calls }) }],
      };
    }
  }
  return new Scripted({});
}

function openAiModel(next: Next) {
  const step = modelResponder(({ request }) => {
    const call = next(JSON.stringify(request.input.at(-1)));
    if (call?.[0] === "apply_patch")
      return [
        { type: "apply_patch_call", callId: `call-${++calls}`, status: "completed", ...call[1] } as never,
      ];
    return [call ? functionCall(...call, { callId: `call-${++calls}` }) : assistantMessage("done")];
  });
  return new ScriptedModel(Array(50).fill(step));
}

export function aiSdkModel(next: Next) {
  return new MockLanguageModelV3({
    doGenerate: async ({ prompt }) => {
      const call = next(JSON.stringify(prompt.at(-1)?.content.at(-1)));
      return {
        content: [
          call
            ? {
                type: "tool-call",
                toolCallId: `call-${++calls}`,
                toolName: call[0],
                input: JSON.stringify(call[1]),
              }
            : { type: "text", text: "done" },
        ],
        finishReason: { unified: call ? "tool-calls" : "stop", raw: undefined },
        usage: {
          inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
          outputTokens: { total: 1, text: 1, reasoning: 0 },
        },
        warnings: [],
      };
    },
  });
}

export const frameworks: Record<string, Framework> = {
  deepagents: {
    model: langChainModel,
    shell: (command) => ["execute", { command }],
    edit: (file_path, old_string, new_string) => ["edit_file", { file_path, old_string, new_string }],
  },
  "openai-agents": {
    model: openAiModel,
    shell: (cmd) => ["exec_command", { cmd, yield_time_ms: 100_000 }],
    edit: (path, before, after) => [
      "apply_patch",
      { operation: { type: "update_file", path, diff: `@@\n-${before}\n+${after}\n` } },
    ],
  },
  "ai-sdk": {
    model: aiSdkModel,
    shell: (command) => ["bash", { command }],
    edit: (path, before, after) => ["bash", { command: `sed -i 's/${before}/${after}/' ${path}` }],
  },
  mastra: {
    model: aiSdkModel,
    shell: (command) => ["mastra_workspace_execute_command", { command }],
    edit: (path, old_string, new_string) => ["mastra_workspace_edit_file", { path, old_string, new_string }],
  },
};
