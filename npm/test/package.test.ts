import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import {
  CordonError,
  confine,
  newSession,
  program,
  type RunOptions,
  run,
  sessionProcesses,
  stopSession,
} from "cordon";
import { Box, until } from "./box.js";

test("the package brings its programs and notices, and runs nothing on install", () => {
  const manifest = JSON.parse(readFileSync("node_modules/cordon/package.json", "utf8"));
  assert.deepEqual([manifest.scripts, manifest.dependencies], [undefined, undefined]);
  assert.equal(`${execFileSync("node_modules/.bin/cordon", ["--version"])}`, `cordon ${manifest.version}\n`);
  assert.match(readFileSync("node_modules/cordon/NOTICES", "utf8"), /GNU C Library/);
  assert.ok(existsSync("node_modules/cordon/LICENSE"));
});

test("run() sees a refusal, and its suggestion lets the command through", async (t) => {
  const { ws, out } = new Box(t);
  const argv = ["sh", "-c", `cat; touch inside; mkdir ${out}/new`];
  const options: RunOptions = { mode: "workspace-write", cwd: ws, input: "said" };
  const { exit_code, stdout, sandbox } = await run(argv, options);
  assert.deepEqual([exit_code, stdout, sandbox.denied, sandbox.evidence], [1, "said", true, "kernel"]);
  assert.deepEqual(
    sandbox.denials.map(({ operation, path }) => [operation, path]),
    [["mkdir", `${out}/new`]],
  );
  assert.deepEqual([readdirSync(ws), readdirSync(out)], [["inside"], []]);

  await run(["mkdir", "-p", `${out}/new/deeper`], { ...options, write: sandbox.suggested_writes });
  assert.ok(existsSync(`${out}/new/deeper`));
});

test("a session keeps a process running, and a limit ends a hog", async (t) => {
  const { ws } = new Box(t);
  const session = await newSession({ workspace: ws });
  const started = await run(["sh", "-c", "sleep 600 &"], { cwd: ws, session, keepRunning: true });
  assert.deepEqual([started.kept_processes, started.sandbox.mode], [1, "read-only"]);
  assert.equal((await sessionProcesses(session))[0].processes.length, 1);
  await stopSession(session);
  assert.deepEqual(await sessionProcesses(session), []);
  await assert.rejects(stopSession("0123456789abcdef"), { code: "SESSION_NOT_FOUND" });
  await assert.rejects(sessionProcesses("0123456789abcdef"), { code: "SESSION_NOT_FOUND" });
  const hog = ["node", "-e", "globalThis.held = Buffer.alloc(2e8, 1); setTimeout(() => {}, 2e4)"];
  const ended = await run(hog, { cwd: ws, mode: "danger-full-access", memory: "64M" });
  assert.equal(ended.limit_exceeded, "memory");
});

test("read reveals a hidden path", async (t) => {
  const { ws, out } = new Box(t);
  for (const name of ["a", "b"]) writeFileSync(`${out}/${name}`, name);
  const result = await run(["cat", `${out}/a`, `${out}/b`], { cwd: ws, hide: [out], read: [`${out}/b`] });
  assert.equal(result.stdout, "b");
});

test("the default mode is read-only", async (t) => {
  const { ws } = new Box(t);
  const result = await run(["touch", "new"], { cwd: ws, mode: undefined });
  assert.deepEqual([result.sandbox.mode, result.sandbox.denied, readdirSync(ws)], ["read-only", true, []]);
});

test("confine() gives an argv that confines by itself", (t) => {
  const { ws, out } = new Box(t);
  const { argv } = confine(["touch", `${ws}/new`, `${out}/new`], { mode: "workspace-write", workspace: ws });
  assert.equal(spawnSync(argv[0], argv.slice(1)).status, 1);
  assert.deepEqual([readdirSync(ws), readdirSync(out)], [["new"], []]);
});

test("an escalation runs only if the approver allows it", async (t) => {
  const { ws, out, home } = new Box(t);
  const session = `${execFileSync(program, ["session", "new", "--workspace", ws])}`.trim();
  const escalate = (answer: string) => {
    const approver = `${home}/${answer}`;
    writeFileSync(approver, `#!/bin/sh\ncat >/dev/null; echo ${answer}\n`, { mode: 0o755 });
    return run(["touch", `${out}/new`], {
      cwd: ws,
      session,
      approver,
      escalateWrite: [out],
      justification: "test",
    });
  };
  await assert.rejects(escalate("rejected"), { code: "APPROVAL_REJECTED" });
  assert.deepEqual(readdirSync(out), []);
  assert.equal((await escalate("allowed-once")).exit_code, 0);
});

test("a timeout, a signal and an abort leave no process", async (t) => {
  const box = new Box(t);
  const options: RunOptions = { mode: "workspace-write", cwd: box.ws };
  assert.ok((await run(["sleep", "600"], { ...options, timeout: 0.05 })).timed_out);
  assert.equal((await run(["sh", "-c", "kill $$"], options)).signal, "SIGTERM");

  const abort = new AbortController();
  const running = run(["sh", "-c", "trap '' TERM; touch up; sleep 600"], {
    ...options,
    signal: abort.signal,
  });
  await until(() => existsSync(`${box.ws}/up`), "the command to start");
  abort.abort();
  await assert.rejects(running, { name: "AbortError" });
  await until(() => box.processes().length === 0, "the command to end");
});

test("bad input is an error that names the cause, and nothing runs", async (t) => {
  const { ws } = new Box(t);
  const touch = ["touch", "ran"];
  const cases: [unknown, object, string, RegExp][] = [
    [touch, { hidden: ["/x"] }, "USAGE", /hidden/],
    [touch, { hide: "/x" }, "USAGE", /hide.*array/],
    [touch, { mode: "open" }, "USAGE", /open/],
    [touch, { workspace: `${ws}/absent` }, "USAGE", /absent/],
    [touch, { config: `${ws}/absent` }, "CONFIG_INVALID", /absent/],
    [touch, { cwd: `${ws}/absent` }, "SPAWN_FAILED", /absent/],
    [[...touch, "x".repeat(200_000)], {}, "SPAWN_FAILED", /too long/],
    [[...touch, "a\0b"], {}, "USAGE", /NUL/],
    ["touch ran", {}, "USAGE", /array/],
    [[], {}, "USAGE", /no program/],
  ];
  for (const [argv, options, code, message] of cases) {
    await assert.rejects(run(argv as string[], { mode: "workspace-write", cwd: ws, ...options }), {
      code,
      message,
    });
  }
  assert.throws(() => confine(touch, { mode: "danger-full-access" as never, workspace: ws }), CordonError);
  assert.deepEqual(readdirSync(ws), []);
});
