import { Agent } from "@mastra/core/agent";
import { Mastra } from "@mastra/core/mastra";
import { InMemoryStore } from "@mastra/core/storage";
import { Workspace } from "@mastra/core/workspace";
import { CordonSandbox } from "cordon/mastra";

export async function work({ workspace, model, prompt, confirm }) {
  const sandbox = await CordonSandbox.create({ workspace });
  const coder = new Agent({
    id: "coder",
    instructions: "You work on the project in your workspace.",
    model,
    workspace: new Workspace({ sandbox, filesystem: sandbox.filesystem }),
    tools: sandbox.tools(),
  });
  // A run that waits for an approval is kept in the storage.
  const agent = new Mastra({ agents: { coder }, storage: new InMemoryStore() }).getAgent("coder");

  let result = await agent.generate(prompt, { maxSteps: 50 });
  while (result.finishReason === "suspended") {
    const call = { runId: result.runId, toolCallId: result.suspendPayload.toolCallId, maxSteps: 50 };
    const isAllowed = await confirm(result.suspendPayload.args);
    result = await (isAllowed ? agent.approveToolCallGenerate(call) : agent.declineToolCallGenerate(call));
  }
  await sandbox.close();
  return result.text;
}
