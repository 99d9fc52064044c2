// usage: node run.mjs FRAMEWORK MODEL PROMPT   Runs one of these examples on the current directory.
// FRAMEWORK is deepagents, openai-agents, ai-sdk or mastra, and MODEL is a name that it knows.
import { createInterface } from "node:readline/promises";

const [framework, model, prompt] = process.argv.slice(2);
if (!prompt) throw new Error("usage: node run.mjs FRAMEWORK MODEL PROMPT");

async function confirm(request) {
  // A model wrote this, so keep its control characters off the terminal.
  const shown = JSON.stringify(request).replace(/\p{C}/gu, "\ufffd");
  const terminal = createInterface(process.stdin, process.stdout);
  return (await terminal.question(`${shown}\nAllow? `).finally(() => terminal.close())) === "y";
}

const { work } = await import(`./${framework}.mjs`);
console.log(await work({ workspace: ".", model, prompt, confirm }));
