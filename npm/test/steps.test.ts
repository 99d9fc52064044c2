import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { changes, history, newSession, redo, run, undo } from "cordon";
import { Box } from "./box.js";

test("a dry run keeps nothing, and a step is listed, undone and redone", async (t) => {
  const { ws: workspace } = new Box(t);
  writeFileSync(`${workspace}/notes`, "mine");
  const options = { cwd: workspace, mode: "workspace-write" } as const;
  assert.equal((await run(["rm", "notes"], { ...options, dryRun: true })).changes?.deleted, 1);
  assert.deepEqual([await history({ workspace }), readdirSync(workspace)], [[], ["notes"]]);

  const step = (await run(["rm", "notes"], { ...options, undo: true })).changes?.step;
  assert.equal((await history({ workspace }))[0].label, "rm notes");
  assert.deepEqual((await changes({ workspace, step })).changes.paths, [
    { path: `${workspace}/notes`, change: "deleted" },
  ]);
  assert.deepEqual(await undo({ workspace }), { steps: [step], complete: true, notes: [] });
  assert.equal(readFileSync(`${workspace}/notes`, "utf8"), "mine");
  assert.deepEqual((await redo({ cwd: workspace })).steps, [step]);
  assert.deepEqual(readdirSync(workspace), []);
  await assert.rejects(undo({ workspace, step: 99 }), { code: "NO_SUCH_STEP" });
  await assert.rejects(changes({ workspace, step: 99 }), { code: "NO_SUCH_STEP" });
  await assert.rejects(undo({ workspace, step: 1.5 }), { code: "USAGE", message: /1\.5/ });
});

test("undo loses no later work", async (t) => {
  const { ws: cwd } = new Box(t);
  const options = { cwd, mode: "workspace-write", undo: true } as const;
  const step = (await run(["touch", "a", "b"], options)).changes?.step;
  await run(["touch", "c"], options);
  writeFileSync(`${cwd}/a`, "later");
  await assert.rejects(undo({ cwd, step }), { code: "UNDO_CONFLICT", message: /\n +a\n/ });
  await assert.rejects(undo({ cwd, step, path: [], force: true }), { code: "USAGE" });
  assert.deepEqual((await undo({ cwd, step, path: ["b"] })).steps, [step]);
  assert.deepEqual(readdirSync(cwd), ["a", "c"]);
  await undo({ cwd, since: step, force: true });
  assert.deepEqual(readdirSync(cwd), []);
});

test("a run, its session and its undo can be in a target", async (t) => {
  const { ws: workspace, out, root } = new Box(t);
  // It stands in for the real client, and starts the shell here, with another home.
  mkdirSync(`${root}/bin`);
  writeFileSync(`${root}/bin/podman`, `#!/bin/sh\nexec env HOME=${out} sh\n`, { mode: 0o755 });
  const place = { in: "podman:box", workspace, env: { ...process.env, PATH: `${root}/bin:/usr/bin:/bin` } };
  const session = await newSession({ ...place, mode: "workspace-write" });
  const result = await run(["sh", "-c", "touch new; echo ~"], { session, env: place.env });
  assert.deepEqual([result.sandbox.in, result.stdout], ["podman:box", `${out}\n`]);
  assert.deepEqual([(await history(place)).length, await history({ workspace })], [1, []]);
  await undo(place);
  assert.deepEqual(readdirSync(workspace), []);
  await assert.rejects(run(["true"], { ...place, env: { ...process.env, PATH: workspace } }), {
    code: "ENVIRONMENT_UNAVAILABLE",
  });
});
