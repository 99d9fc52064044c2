import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { FileError, program, Sandbox, type SandboxOptions } from "cordon";
import { Box, until } from "./box.js";

test("its defaults are those of cordon mcp", async (t) => {
  const { ws, home } = new Box(t);
  writeFileSync(`${home}/diary`, "secret");
  const sandbox = await Sandbox.create({ workspace: ws, env: { ...process.env, MY_TOKEN: "secret" } });
  const result = await sandbox.shell("cat ~/diary; echo $MY_TOKEN $ADDED; touch new", {
    addEnv: { ADDED: "added" },
  });
  assert.deepEqual([result.stdout, result.changes?.step], ["added\n", 1]);
  execFileSync("git", ["init", "-q", ws]);
  assert.match(
    (await sandbox.shell("git push --force ./absent HEAD")).notices.join(),
    /a rule stopped a command/,
  );
  assert.match(`${execFileSync(program, ["session", "log", sandbox.session])}`, /touch new/);
  await sandbox.undo({ step: 1 });
  assert.deepEqual([readdirSync(ws), (await sandbox.history()).length], [[".git"], 2]);
});

test("output comes while the command runs, and an abort ends it", async (t) => {
  const { ws } = new Box(t);
  const sandbox = await Sandbox.create({ workspace: ws });
  const abort = new AbortController();
  const onOutput = (stream: string, bytes: Buffer) => abort.abort(`${stream} ${bytes}`);
  await assert.rejects(
    sandbox.shell("printf up >&2; sleep 600", { onOutput, signal: abort.signal }),
    (why) => why === "stderr up",
  );
  const failing = () => Promise.reject(new RangeError());
  await assert.rejects(sandbox.shell("echo; sleep 600", { onOutput: failing }), RangeError);
  assert.equal((await sandbox.run(["wc", "-c"], { input: Buffer.alloc(1e6) })).stdout, "1000000\n");
  assert.equal((await sandbox.run(["true"], { input: Buffer.alloc(1e6) })).exit_code, 0);
  const long = await sandbox.shell("seq 100000");
  assert.ok(long.stdout.endsWith("100000\n") && long.stdout_omitted_bytes);
  assert.equal((await sandbox.run(["head", "-1", `${long.stdout_file}`])).stdout, "1\n");
});

test("a job is held back by its reader, takes input, and is seen by other calls", async (t) => {
  const { ws } = new Box(t);
  const sandbox = await Sandbox.create({ workspace: ws });
  const flood = await sandbox.start("head -c 8M /dev/zero; touch done");
  await until(() => flood.stdout.readableLength >= 1 << 20, "the output");
  assert.ok(!existsSync(`${ws}/done`));
  assert.equal((await text(flood.stdout)).length, 8 << 20);

  const job = await sandbox.start("echo $$; exec cat", { stdin: true });
  const [id] = await once(job.stdout, "data");
  await job.write("said");
  assert.equal((await sandbox.shell(`kill -INT ${id}`)).exit_code, 0);
  assert.equal((await job.result).signal, "SIGINT");
  await assert.rejects(job.write("late"), { code: "TERMINAL_CLOSED" });
  await assert.rejects(sandbox.start("true", { cwd: "absent" }), /absent/);
});

test("questions come from commands, jobs and file operations", async (t) => {
  const { ws, out } = new Box(t);
  const asked: unknown[] = [];
  const sandbox = await Sandbox.create({
    workspace: ws,
    ask: true,
    onQuestion: ({ widening }) => (asked.push(...(widening.write ?? [])) < 4 ? "allow" : "deny"),
  });
  await sandbox.run(["mkdir", `${out}/command`]);
  await (await sandbox.start(["mkdir", `${out}/job`])).result;
  await sandbox.writeFile(`${out}/write`, "x");
  const refusal = await sandbox.mkdir(`${out}/no`).catch((error) => error);
  assert.ok(refusal instanceof FileError && refusal.code === "FS_SANDBOX_DENIED");
  assert.deepEqual([asked.length, readdirSync(out)], [4, ["command", "job", "write"]]);
});

test("files, jobs and undo can be in a target", async (t) => {
  const { ws, out, root } = new Box(t);
  // It stands in for the real client, and starts the shell here, with another home.
  mkdirSync(`${root}/bin`);
  writeFileSync(`${root}/bin/podman`, `#!/bin/sh\nexec env HOME=${out} sh\n`, { mode: 0o755 });
  const env = { ...process.env, PATH: `${root}/bin:/usr/bin:/bin` };
  const sandbox = await Sandbox.create({ in: "podman:box", workspace: ws, env });
  const data = Buffer.from([0, 255]);
  await sandbox.writeFile("a", data);
  assert.deepEqual([await sandbox.readFile("a"), (await sandbox.list("."))[0].size], [data, 2]);
  const job = await sandbox.start("cat >a; echo ~", { stdin: true });
  await job.end();
  assert.deepEqual([await text(job.stdout), (await job.result).sandbox.in], [`${out}\n`, "podman:box"]);
  await sandbox.undo();
  assert.deepEqual(readFileSync(`${ws}/a`), data);
  await sandbox.close();
});

test("nothing outlives close() or Node.js, and an idle sandbox lets Node.js exit", async (t) => {
  const box = new Box(t);
  const sandbox = await Sandbox.create({ workspace: box.ws });
  const job = await sandbox.start("sleep 600");
  await sandbox.close();
  assert.equal((await job.result).signal, "SIGTERM");
  await assert.rejects(sandbox.shell("true"), { code: "CANCELLED", message: /closed/ });

  const start = `const sandbox = await (await import("cordon")).Sandbox.create({ workspace: "${box.ws}" });`;
  for (const [rest, ending] of [
    [`await sandbox.shell("sleep 600 &", { keepRunning: true })`, [0, null]],
    [
      `await sandbox.start("setsid sleep 600 & sleep 600"); process.kill(process.pid, "SIGKILL")`,
      [null, "SIGKILL"],
    ],
  ]) {
    assert.deepEqual(await once(spawn("node", ["--input-type=module", "-e", start + rest]), "exit"), ending);
    await until(() => box.processes().length === 0, "everything to end");
  }
});

test("bad options are errors that name the cause", async (t) => {
  const { ws } = new Box(t);
  const cases: [object, string, RegExp][] = [
    [{ hidden: [] }, "USAGE", /hidden/],
    [{ network: "maybe" }, "USAGE", /maybe/],
    [{ onQuestion: true }, "USAGE", /onQuestion.*function/],
    [{ session: "0123456789abcdef" }, "SESSION_NOT_FOUND", /0123/],
    [{ cwd: `${ws}/absent` }, "SPAWN_FAILED", /absent/],
  ];
  for (const [options, code, message] of cases)
    await assert.rejects(Sandbox.create({ workspace: ws, ...options } as SandboxOptions), { code, message });
  const sandbox = await Sandbox.create({ workspace: ws });
  await assert.rejects(sandbox.shell("true", { timeout: -1 }), { code: "USAGE", message: /timeout/ });
  await assert.rejects(sandbox.shell("true", { mode: "read-only" } as object), {
    code: "USAGE",
    message: /mode/,
  });
  await assert.rejects(sandbox.writeFile("a", undefined as never), { code: "USAGE", message: /data/ });
  await assert.rejects(sandbox.writeFile("a", Buffer.alloc(49 << 20)), { code: "FS_TOO_LARGE" });
  assert.equal((await sandbox.run(["printf", "%s", "\ud800\\ud800"])).stdout, "\ufffd\\ud800");
  await assert.rejects(sandbox.remove("", { recursive: true }), { code: "USAGE" });
});
