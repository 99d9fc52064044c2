import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, readdirSync } from "node:fs";
import { test } from "node:test";
import { type Answer, newSession, type Question, type RunOptions, run } from "cordon";
import { Box, until } from "./box.js";

test("a waiting call goes on after a yes, and each run gets only its own questions", async (t) => {
  const { ws, out, home } = new Box(t);
  mkdirSync(`${home}/other`);
  const asked: string[] = [];
  const make = (path: string, answer: Answer) =>
    run(["mkdir", path], {
      cwd: ws,
      ask: true,
      onQuestion: async ({ widening, prompt }) => {
        assert.deepEqual(widening.write, [path]);
        assert.ok(prompt.includes(path));
        asked.push(path);
        await until(() => asked.length === 2, "both questions");
        return answer;
      },
    });
  // Without a session, "session" is not offered.
  const [yes, no] = await Promise.all([make(`${out}/yes`, "session"), make(`${home}/other/no`, "deny")]);
  assert.deepEqual([yes.exit_code, yes.sandbox.granted?.write], [0, [`${out}/yes`]]);
  assert.deepEqual([no.exit_code, no.sandbox.declined?.write], [1, [`${home}/other/no`]]);
  assert.deepEqual([readdirSync(out), readdirSync(`${home}/other`)], [["yes"], []]);
});

test("an escalation goes to the callback, and a kept grant lasts", async (t) => {
  const { ws, out } = new Box(t);
  const session = await newSession({ cwd: ws, mode: "workspace-write" });
  const asking: RunOptions = { cwd: ws, session, escalateWrite: [out], justification: "a reason" };
  await assert.rejects(run(["touch", `${out}/no`], { ...asking, onQuestion: () => "deny" }), {
    code: "APPROVAL_REJECTED",
  });
  const keep = ({ justification }: Question) => (justification === "a reason" ? "session" : "deny");
  await run(["touch", `${out}/first`], { ...asking, onQuestion: keep });
  await run(["touch", `${out}/later`], { cwd: ws, session });
  assert.deepEqual(readdirSync(out), ["first", "later"]);
});

test("a callback that fails, or an abort, grants nothing and ends the command", async (t) => {
  const box = new Box(t);
  const waiting = (options: RunOptions) =>
    run(["sh", "-c", `mkdir ${box.out}/new; sleep 600`], { cwd: box.ws, ask: true, ...options });
  await assert.rejects(waiting({ onQuestion: () => Promise.reject(new RangeError()) }), RangeError);
  await assert.rejects(waiting({ onQuestion: () => true as never }), {
    code: "USAGE",
    message: /must return/,
  });
  await assert.rejects(waiting({ onQuestion: () => "allow", approver: "true" }), { code: "USAGE" });

  const abort = new AbortController();
  const abortFirst = (_: Question, withdrawn: AbortSignal) => {
    abort.abort();
    assert.ok(withdrawn.aborted);
    return "allow" as const;
  };
  await assert.rejects(waiting({ onQuestion: abortFirst, signal: abort.signal }), { name: "AbortError" });
  await until(() => box.processes().length === 0, "the commands to end");
  assert.deepEqual(readdirSync(box.out), []);
});

test("a question that times out is withdrawn", async (t) => {
  const box = new Box(t);
  box.configure("[escalation]\nprompt_timeout = 1\n");
  let withdrawal: Promise<unknown> | undefined;
  const result = await run(["mkdir", `${box.out}/new`], {
    cwd: box.ws,
    ask: true,
    onQuestion: async (_, withdrawn) => {
      withdrawal = once(withdrawn, "abort");
      await withdrawal;
      return "allow" as const;
    },
  });
  assert.ok(await withdrawal);
  assert.deepEqual([result.exit_code, readdirSync(box.out)], [1, []]);
});
