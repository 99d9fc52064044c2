import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { changes, history, netChanges, newSession, prune, redo, run, UndoConflict, undo } from "cordon";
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
  const { steps, complete, notes } = await undo({ workspace });
  assert.deepEqual([steps, complete, notes], [[step], true, []]);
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
  const refusal = await undo({ cwd, step }).catch((error: unknown) => error);
  assert.ok(refusal instanceof UndoConflict);
  assert.deepEqual(
    [refusal.code, refusal.conflicts.map(({ path }) => path), refusal.canForce],
    ["UNDO_CONFLICT", [`${cwd}/a`], true],
  );
  assert.ok(refusal.message.includes(`/a" ${refusal.conflicts[0].reason}`));
  await assert.rejects(undo({ cwd, step, path: [], force: true }), { code: "USAGE" });
  assert.deepEqual((await undo({ cwd, step, path: ["b"] })).steps, [step]);
  assert.deepEqual(readdirSync(cwd), ["a", "c"]);
  assert.deepEqual((await undo({ cwd, since: step, force: true })).overwritten, [`${cwd}/a`]);
  assert.deepEqual(readdirSync(cwd), []);
});

test("steps are chosen by range, path and session, and pruned", async (t) => {
  const { ws: cwd } = new Box(t);
  const session = await newSession({ cwd, mode: "workspace-write" });
  for (const name of ["-a", "b"])
    await run(["touch", "--", name], { cwd, mode: "workspace-write", undo: true });
  for (const name of ["c", "d"]) await run(["touch", name], { cwd, session });
  const numbers = (steps: { step: number }[]) => steps.map(({ step }) => step);
  assert.deepEqual(numbers(await history({ cwd, path: "-a" })), [1]);
  assert.deepEqual(numbers(await history({ cwd, session, limit: 1 })), [4]);
  assert.deepEqual(numbers((await netChanges({ cwd, steps: [1, "3..4"] })).steps), [4, 3, 1]);
  assert.deepEqual(numbers((await netChanges({ cwd, steps: [2] })).steps), [2]);
  assert.equal((await undo({ cwd, steps: ["1..3"], preview: true })).changes.deleted, 3);
  await assert.rejects(undo({ cwd, steps: [] }), { code: "USAGE" });
  await assert.rejects(undo({ cwd, steps: ["--force" as never] }), { code: "USAGE" });
  await assert.rejects(undo({ cwd, prompt: true }), { code: "NO_SUCH_STEP" });
  await undo({ cwd, session, except: ["d"] });
  assert.deepEqual(readdirSync(cwd), ["-a", "b", "d"]);
  assert.deepEqual(
    (await prune({ cwd })).kept.map(({ project }) => project),
    [cwd],
  );
  assert.deepEqual([(await prune({ cwd, force: true })).kept, await history({ cwd })], [[], []]);
});

test("`undo: true` overrules the config", async (t) => {
  const { ws: cwd, root } = new Box(t);
  const config = `${root}/config.toml`;
  writeFileSync(config, "undo = false\n");
  assert.equal(
    (await run(["touch", "a"], { cwd, config, mode: "workspace-write", undo: true })).changes?.step,
    1,
  );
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
