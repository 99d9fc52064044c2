import { Command, MemorySaver } from "@langchain/langgraph";
import { CordonSandbox } from "cordon/deepagents";
import { createDeepAgent } from "deepagents";

export async function work({ workspace, model, prompt, confirm }) {
  const sandbox = await CordonSandbox.create({ workspace });
  const agent = createDeepAgent({ model, backend: sandbox, tools: sandbox.tools(), checkpointer: new MemorySaver() });
  const thread = { configurable: { thread_id: sandbox.id } };

  let result = await agent.invoke({ messages: prompt }, thread);
  while (result.__interrupt__) {
    const resume = {};
    for (const { id, value } of result.__interrupt__)
      resume[id] = { decisions: [{ type: (await confirm(value.actionRequests[0].args)) ? "approve" : "reject" }] };
    result = await agent.invoke(new Command({ resume }), thread);
  }
  await sandbox.close();
  return result.messages.at(-1).text;
}
