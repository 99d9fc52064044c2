import { run } from "@openai/agents";
import { filesystem, SandboxAgent, shell } from "@openai/agents/sandbox";
import { CordonSandbox } from "cordon/openai-agents";

export async function work({ workspace, model, prompt, confirm }) {
  const sandbox = await CordonSandbox.create({ workspace });
  const agent = new SandboxAgent({ name: "coder", model, capabilities: [shell(), filesystem()], tools: sandbox.tools() });
  const options = { sandbox: { session: sandbox }, maxTurns: 50 };

  let result = await run(agent, prompt, options);
  while (result.interruptions.length > 0) {
    for (const request of result.interruptions)
      (await confirm(JSON.parse(request.arguments))) ? result.state.approve(request) : result.state.reject(request);
    result = await run(agent, result.state, options);
  }
  await sandbox.close();
  return result.finalOutput;
}
