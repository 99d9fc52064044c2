import { generateText, isStepCount } from "ai";
import { CordonSandbox } from "cordon/ai-sdk";

export async function work({ workspace, model, prompt, confirm }) {
  const sandbox = await CordonSandbox.create({ workspace });
  const options = { model, experimental_sandbox: sandbox, tools: sandbox.tools(), stopWhen: isStepCount(50) };
  const messages = [{ role: "user", content: prompt }];

  for (;;) {
    const result = await generateText({ ...options, instructions: sandbox.description, messages });
    const answers = [];
    for (const { type, approvalId, toolCall } of result.finalStep.content) {
      if (type === "tool-approval-request")
        answers.push({ type: "tool-approval-response", approvalId, approved: await confirm(toolCall.input) });
    }
    if (answers.length === 0) return sandbox.close().then(() => result.text);
    messages.push(...result.responseMessages, { role: "tool", content: answers });
  }
}
