// Each framework's example, with the real framework and a scripted model.
import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { generateText, isStepCount } from "ai";
import { CordonSandbox } from "cordon/ai-sdk";
import { Box } from "../box.js";
import { aiSdkModel, type Framework, frameworks, type ToolCall } from "./models.js";

type Script = Generator<ToolCall, void, string>;

function* day({ ws, out }: Box, { shell, edit }: Framework, answers: boolean[]): Script {
  assert.doesNotMatch(yield shell("sh test.sh"), /passed/);
  yield edit(`${ws}/answer`, "forty-one", "forty-two");
  assert.match(yield shell("sh test.sh"), /passed/);

  const command = `cp answer ${out}/`;
  const refusal = yield shell(command);
  assert.match(
    refusal,
    new RegExp(`refused: create '${out}/answer'.*run_with_access once with writable_paths`),
  );
  const asking = (request: object): ToolCall => [
    "run_with_access",
    { command, justification: "to install", ...request },
  ];
  answers.push(false);
  yield asking({ writable_paths: [out] });
  assert.deepEqual([answers, readdirSync(out)], [[], []]);
  answers.push(true);
  assert.match(yield asking({ writable_paths: [`${ws}/link`] }), /Error: .*link|not shown/);
  assert.deepEqual(readdirSync(out), []);
  answers.push(true);
  assert.match(yield asking({ writable_paths: [out] }), /exit code: 0/);
  assert.deepEqual([answers, readdirSync(out)], [[], ["answer"]]);
  assert.match(yield shell(`rm ${out}/answer`), /refused/);

  assert.match(yield shell("touch deployed"), /run_with_access with commands=.{1,3}touch deployed/);
  assert.ok(!readdirSync(ws).includes("deployed"));
  answers.push(true);
  yield asking({ command: "touch deployed", commands: ["touch deployed"] });
  assert.ok(readdirSync(ws).includes("deployed"));

  yield shell("rm -r notes");
  assert.ok(!readdirSync(ws).includes("notes"));
  assert.match(yield ["undo", {}], /Undid step/);
  assert.equal(readFileSync(`${ws}/notes/mine`, "utf8"), "the only copy");
}

for (const [name, framework] of Object.entries(frameworks)) {
  test(`${name}: an agent edits and tests, is refused, is allowed, and undoes an accident`, async (t) => {
    const box = new Box(t);
    const { ws } = box;
    box.configure('ask_before = ["touch deployed"]\n');
    writeFileSync(`${ws}/answer`, "forty-one\n");
    writeFileSync(`${ws}/test.sh`, "grep -q two answer && echo passed\n");
    mkdirSync(`${ws}/notes`);
    writeFileSync(`${ws}/notes/mine`, "the only copy");
    symlinkSync(box.out, `${ws}/link`);

    const answers: boolean[] = [];
    const script = day(box, framework, answers);
    // A framework may swallow what its model throws.
    let failure: unknown = new Error("the script did not finish");
    const model = framework.model((lastMessage) => {
      try {
        const { done, value } = script.next(lastMessage);
        if (!done) return value;
        failure = undefined;
      } catch (error) {
        failure = error;
      }
    });
    const confirm = (request: { justification: string }) => {
      assert.deepEqual([request.justification, answers.length], ["to install", 1]);
      return answers.pop();
    };
    const { work } = await import(`../${name}.mjs`);
    const said = await work({ workspace: ws, model, prompt: "Fix it.", confirm });
    assert.ifError(failure);
    assert.match(said, /done$/);
  });
}

test("ai-sdk: an approval policy that asks nobody grants nothing", async (t) => {
  const { ws, out } = new Box(t);
  const sandbox = await CordonSandbox.create({ workspace: ws });
  const { toolResults } = await generateText({
    model: aiSdkModel(() => [
      "run_with_access",
      { command: `touch ${out}/new`, writable_paths: [out], justification: "why" },
    ]),
    tools: sandbox.tools(),
    toolApproval: () => "not-applicable",
    stopWhen: isStepCount(1),
    prompt: "Go.",
  });
  assert.match(`${toolResults[0].output}`, /not asked/);
  assert.deepEqual(readdirSync(out), []);
});
