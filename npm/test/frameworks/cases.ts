// One table of cases, through every adapter.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { test } from "node:test";
import { Box, until } from "../box.js";
import { type Adapter, adapters, Failure, isAbsent } from "./adapters.js";

const bytes = Buffer.from("text");
const isRefusal = (error: unknown) =>
  error instanceof Failure && /refused|permission_denied/.test(error.message);

const cases: Record<string, (sandbox: Adapter, box: Box) => Promise<void>> = {
  async "binary and large files"(sandbox, { ws }) {
    for (const data of [Buffer.alloc(0), Buffer.from([0xff, 0xfe, 0, 13, 10]), randomBytes(7 << 20)]) {
      await sandbox.write("new/file", data);
      assert.ok(data.equals(readFileSync(`${ws}/new/file`)) && data.equals(await sandbox.read("new/file")));
      await sandbox.run("echo changed >new/file");
    }
    truncateSync(`${ws}/new/file`, 49 << 20);
    await assert.rejects(sandbox.read("new/file"), Failure);
  },

  async "odd names"(sandbox, { ws }) {
    const names = ["-rf", "a b", "new\nline", "'\"$(touch ran)`*", "back\\slash", "é🙂", ".hidden"].sort();
    for (const name of names) await sandbox.write(name, Buffer.from(name));
    assert.deepEqual([(await sandbox.list(ws)).sort(), readdirSync(ws).sort()], [names, names]);
    for (const name of names) {
      assert.equal(`${await sandbox.read(name)}`, name);
      await sandbox.remove(name);
    }
    assert.deepEqual(readdirSync(ws), []);
  },

  async "absent and hidden paths"(sandbox, { home }) {
    for (const operation of [sandbox.read, sandbox.list, sandbox.remove])
      await assert.rejects(operation("absent"), isAbsent);
    mkdirSync(`${home}/.ssh`);
    writeFileSync(`${home}/.ssh/id_rsa`, "top-secret");
    await assert.rejects(sandbox.read(`${home}/.ssh/id_rsa`), isRefusal);
    await assert.rejects(sandbox.list(`${home}/.ssh`), isRefusal);
    assert.doesNotMatch((await sandbox.run("cat ~/.ssh/id_rsa")).text, /top-secret/);
  },

  async "links that lead out"(sandbox, { ws, out, home }) {
    writeFileSync(`${out}/kept`, "as it was");
    writeFileSync(`${home}/diary`, "top-secret");
    symlinkSync(out, `${ws}/directory`);
    symlinkSync(`${out}/kept`, `${ws}/file`);
    symlinkSync(`${home}/diary`, `${ws}/diary`);
    await assert.rejects(sandbox.write("file", bytes), isRefusal);
    await assert.rejects(sandbox.write("directory/new", bytes), isRefusal);
    await assert.rejects(sandbox.remove("directory/kept"), isRefusal);
    await assert.rejects(sandbox.read("diary"), isRefusal);
    assert.match((await sandbox.run("echo >file")).text, new RegExp(`refused: \\w+ '${out}/kept'`));
    await sandbox.remove("file");
    assert.deepEqual([readdirSync(out), readFileSync(`${out}/kept`, "utf8")], [["kept"], "as it was"]);
  },

  async "huge output"(sandbox, { out }) {
    const { text, exitCode } = await sandbox.run(`yes | head -c 8M; touch ${out}/new`);
    assert.ok(text.length > 10_000 && text.length < 2 << 20);
    assert.deepEqual([exitCode, /refused: /.test(text)], [1, true]);
  },

  async "a timeout"(sandbox, box) {
    assert.equal((await sandbox.run("setsid sleep 601 & sleep 601", 300)).exitCode, 124);
    await until(() => find(box, "601").length === 0, "the command to end");
  },

  async "100 calls at once"(sandbox, { ws }) {
    const numbers = Array.from({ length: 100 }, (_, number) => `${number}`);
    const call = async (number: string) => (await sandbox.run(`touch ${number}; printf ${number}`)).text;
    assert.deepEqual(await Promise.all(numbers.map(call)), numbers);
    assert.equal(readdirSync(ws).length, 100);
  },

  async "a killed cordon"(sandbox, box) {
    const running = sandbox.run("touch up; sleep 600");
    await until(() => existsSync(`${box.ws}/up`), "the command to start");
    for (const id of find(box, "sdk")) process.kill(id, "SIGKILL");
    const isGone = (error: unknown) =>
      error instanceof Failure && /cordon has ended \(SIGKILL\)/.test(error.message);
    await assert.rejects(running, isGone);
    await assert.rejects(sandbox.write("later", bytes), isGone);
    await until(() => box.processes().length === 0, "everything to end");
  },

  async "bad input"(sandbox, { ws }) {
    for (const command of ["", "touch a\0b", `: ${"x".repeat(200_000)}`, 7 as never])
      await assert.rejects(sandbox.run(command), Failure);
    for (const path of ["", "a\0b", ws, "x".repeat(5000), undefined as never]) {
      await assert.rejects(sandbox.read(path), Failure);
      await assert.rejects(sandbox.write(path, bytes), Failure);
    }
    assert.deepEqual([readdirSync(ws), (await sandbox.run("true")).exitCode], [[], 0]);
  },
};

/** The test's own processes that have this first argument. */
function find(box: Box, argument: string): number[] {
  return box.processes().filter((id) => {
    try {
      return readFileSync(`/proc/${id}/cmdline`, "utf8").split("\0")[1] === argument;
    } catch {
      return false;
    }
  });
}

for (const [framework, create] of Object.entries(adapters)) {
  for (const [name, check] of Object.entries(cases)) {
    test(`${framework}: ${name}`, async (t) => {
      const box = new Box(t);
      if (name === "a timeout") box.configure("[shell]\ntimeout = 0.3\n");
      const sandbox = await create({ workspace: box.ws });
      await check(sandbox, box);
      await sandbox.close();
    });
  }
}
