// An ACP agent that does what its prompt says, in JSON, and reports the outcome in its response's `_meta`.
import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";

export type Order =
  | { request: string; params: object }
  | { notify: string; params: object }
  | { print: string }
  | { writeItself: string }
  | { cancelLastRequest: true }
  | { startChild: true }
  | { exit: number };

let lastRequest = new AbortController();

async function obey(order: Order, client: acp.AgentContext): Promise<unknown> {
  if ("request" in order) {
    lastRequest = new AbortController();
    return client.request(order.request, order.params, { cancellationSignal: lastRequest.signal });
  }
  if ("notify" in order) await client.notify(order.notify, order.params);
  if ("print" in order) process.stdout.write(order.print);
  if ("writeItself" in order)
    writeFileSync(order.writeItself.replace("$STATE", `${process.env.XDG_STATE_HOME}`), "");
  if ("cancelLastRequest" in order) lastRequest.abort();
  // Its handle also keeps this agent from leaving by itself.
  if ("startChild" in order) spawn("sleep", ["600"], { detached: true });
  if ("exit" in order) process.exit(order.exit);
  return null;
}

acp
  .agent({ name: "obedient" })
  .onRequest("initialize", ({ params }) => ({
    protocolVersion: acp.PROTOCOL_VERSION,
    authMethods: [
      { id: "key", name: "Key" },
      { id: "login", name: "Login", type: "terminal", args: ["--login"] },
    ],
    _meta: params._meta,
  }))
  .onRequest("session/new", () => ({ sessionId: "s1" }))
  .onNotification("session/cancel", () => {})
  .onRequest("session/prompt", async ({ params, client }) => {
    const outcome = await obey(JSON.parse((params.prompt[0] as acp.TextContent).text), client).then(
      (result) => ({ result }),
      ({ code, message, data }) => ({ error: { code, message, data } }),
    );
    return { stopReason: "end_turn" as const, _meta: outcome };
  })
  .connect(
    acp.ndJsonStream(
      Writable.toWeb(process.stdout),
      Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>,
    ),
  );
