// usage: node --expose-gc bench_npm.mjs TARBALL [CALLS]   What a call through the npm package's Sandbox costs.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { createInterface } from "node:readline";

const rounds = 500;
const warmCalls = 1000;
const [tarball, manyCalls = 10_000] = process.argv.slice(2);

const root = mkdtempSync("/var/tmp/cordon-bench-");
const workspace = `${root}/workspace`;
const env = { PATH: "/usr/bin:/bin", HOME: `${root}/home`, LANG: "C.UTF-8" };
for (const directory of [workspace, env.HOME]) mkdirSync(directory);
execFileSync("tar", ["-xf", tarball, "-C", root]);
const { Sandbox, program } = await import(`${root}/package/dist/index.js`);

const sandbox = await Sandbox.create({ workspace, env });
const cordon = readFileSync(`/proc/self/task/${process.pid}/children`, "utf8").trim();
async function throughSandbox() {
  if ((await sandbox.shell("true")).exit_code !== 0) throw new Error("the command failed");
}

const server = spawn(program, ["mcp"], { cwd: workspace, env, stdio: ["pipe", "pipe", "ignore"] });
const replies = createInterface({ input: server.stdout });
async function throughMcp() {
  const params = { name: "bash", arguments: { command: "true" } };
  server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params })}\n`);
  const [line] = await once(replies, "line");
  if (JSON.parse(line).result.structuredContent.exit_code !== 0) throw new Error(line);
}

const times = [[], []];
for (let round = 0; round < rounds; round++) {
  for (const [index, call] of [throughSandbox, throughMcp].entries()) {
    const start = performance.now();
    await call();
    times[index].push(performance.now() - start);
  }
}
const [own, mcp] = times.map((each) => each.sort((a, b) => a - b)[rounds / 2]);
server.stdin.end();
await once(server, "close");

async function after(calls) {
  for (let call = 0; call < calls; call++) await throughSandbox();
  gc();
  const resident = Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${cordon}/status`, "utf8"))[1]);
  const descriptors = (id) => readdirSync(`/proc/${id}/fd`).length;
  return [resident, descriptors(cordon), Math.round(process.memoryUsage().heapUsed / 1000), descriptors("self")];
}
const before = await after(warmCalls);
const growth = (await after(manyCalls)).map((later, at) => (later - before[at]).toLocaleString("en", { signDisplay: "always" }));
await sandbox.close();
rmSync(root, { recursive: true });

const over = `over ${Number(manyCalls).toLocaleString("en")} calls, after ${warmCalls.toLocaleString("en")}`;
console.log(`| The npm package's \`Sandbox\` | Measured | Target |
|---|---|---|
| \`shell("true")\`, against \`cordon mcp\` at ${mcp.toFixed(2)} ms | ${(own / mcp).toFixed(2)}x | at most 1.2x |
| Growth of cordon ${over} | ${growth[0]} kB, ${growth[1]} descriptors | none |
| Growth of Node's heap, likewise | ${growth[2]} kB, ${growth[3]} descriptors | none |`);
