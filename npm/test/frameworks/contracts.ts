// What only one framework's interface has.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { DirectoryNotEmptyError, FileExistsError, StaleFileError } from "@mastra/core/workspace";
import * as aiSdk from "cordon/ai-sdk";
import * as deepagents from "cordon/deepagents";
import * as mastra from "cordon/mastra";
import * as openAi from "cordon/openai-agents";
import { Box, until } from "../box.js";

test("deepagents: pages, searches and edits", async (t) => {
  const { ws, home } = new Box(t);
  const sandbox = await deepagents.CordonSandbox.create({ workspace: ws });
  await sandbox.write(`${ws}/src/a.txt`, "one\ntwo\nthree\n");
  const page = await sandbox.read(`${ws}/src/a.txt`, 1, 1);
  assert.deepEqual([`${page.content}`.trim().split("\t").at(-1), page.nextOffset], ["two", 2]);
  assert.deepEqual((await sandbox.grep("three")).matches, [
    { path: `${ws}/src/a.txt`, line: 3, text: "three" },
  ]);
  assert.deepEqual(
    (await sandbox.glob("**/*.txt", "/")).files?.map(({ path }) => path),
    ["src/a.txt"],
  );
  await Promise.all([sandbox.edit("src/a.txt", "one", "1"), sandbox.edit("src/a.txt", "two", "2")]);
  assert.equal(readFileSync(`${ws}/src/a.txt`, "utf8"), "1\n2\nthree\n");
  assert.ok((await sandbox.edit("src/a.txt", "e", "E")).error);
  writeFileSync(`${home}/diary.txt`, "secret");
  assert.match(`${(await sandbox.read(`${home}/diary.txt`)).error}`, /refused/);
  assert.match(`${(await sandbox.write(`${home}/new.txt`, "x")).error}`, /refused.*tell the user/s);
});

test("openai-agents: a terminal, patches and images", async (t) => {
  const { ws } = new Box(t);
  const sandbox = await openAi.CordonSandbox.create({ workspace: ws });
  const { sessionId = 0 } = await sandbox.exec({
    cmd: "test -t 0 && read word && echo got $word",
    tty: true,
    yieldTimeMs: 0,
  });
  assert.match(
    await sandbox.writeStdin({ sessionId, chars: "this\n", yieldTimeMs: 100_000 }),
    /code 0.*got this/s,
  );
  await assert.rejects(sandbox.writeStdin({ sessionId }), { name: "SandboxPtySessionNotFoundError" });

  const editor = sandbox.createEditor();
  await editor.createFile({ type: "create_file", path: "a", diff: "+one\n" });
  await editor.updateFile({ type: "update_file", path: "a", diff: "@@\n-one\n+two\n", moveTo: "new/b" });
  assert.deepEqual(
    [readFileSync(`${ws}/new/b`, "utf8").trim(), await sandbox.pathExists("a")],
    ["two", false],
  );
  writeFileSync(`${ws}/image`, "GIF89a");
  assert.deepEqual((await sandbox.viewImage({ path: "image" })).image, {
    data: new TextEncoder().encode("GIF89a"),
    mediaType: "image/gif",
  });
});

test("ai-sdk: a spawned process, limits and lines", async (t) => {
  const { ws, out } = new Box(t);
  const sandbox = await aiSdk.CordonSandbox.create({ workspace: ws });
  const child = await sandbox.spawn({
    command: `cat; echo $WORD; touch ${out}/new`,
    env: { WORD: "!" },
    stdin: true,
  });
  await new Blob(["said"]).stream().pipeTo(child.stdin);
  assert.deepEqual(await child.wait(), { exitCode: 1 });
  assert.equal(await new Response(child.stdout).text(), "said!\n");
  assert.match(await new Response(child.stderr).text(), /refused: create/);

  const abort = new AbortController();
  const sleeper = await sandbox.spawn({ command: "sleep 600", abortSignal: abort.signal });
  abort.abort();
  await assert.rejects(async () => sleeper.wait(), { name: "AbortError" });
  const cut = await sandbox.run({ command: "printf ééé", maxOutputLength: 2 });
  assert.deepEqual([cut.stdout, cut.stdoutLength], ["éé", 3]);
  await sandbox.writeTextFile({ path: "a", content: "1\n2\n3\n" });
  assert.equal(await sandbox.readTextFile({ path: "a", startLine: 2, endLine: 2 }), "2");
  assert.deepEqual(
    [await sandbox.stat({ path: "a" }), await sandbox.stat({ path: "b" })],
    [{ type: "file", size: 6 }, null],
  );
});

test("mastra: background processes, and its conditions on files", async (t) => {
  const { ws } = new Box(t);
  const sandbox = await mastra.CordonSandbox.create({ workspace: ws });
  const child = await sandbox.processes.spawn("cat");
  await child.sendStdin("said");
  await until(() => child.stdout === "said", "the output");
  assert.deepEqual(
    (await sandbox.processes.list()).map(({ running }) => running),
    [true],
  );
  assert.ok((await sandbox.processes.kill(child.pid)) && (await child.wait()).killed);

  const { filesystem } = sandbox;
  mkdirSync(`${ws}/src`);
  await filesystem.appendFile("src/a.ts", "one");
  const { modifiedAt } = await filesystem.stat("src/a.ts");
  await filesystem.writeFile("src/a.ts", "two", { expectedMtime: modifiedAt });
  utimesSync(`${ws}/src/a.ts`, 1, 1);
  await assert.rejects(filesystem.writeFile("src/a.ts", "", { expectedMtime: modifiedAt }), StaleFileError);
  await filesystem.copyFile("src/a.ts", "src/b.js");
  await assert.rejects(filesystem.moveFile("src/a.ts", "src/b.js", { overwrite: false }), FileExistsError);
  await assert.rejects(filesystem.rmdir("src"), DirectoryNotEmptyError);
  const listed = await filesystem.readdir(".", { recursive: true, extension: ".js" });
  assert.deepEqual(
    listed.map(({ name }) => name),
    ["src", "src/b.js"],
  );
});
