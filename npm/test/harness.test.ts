// The published DeepSeek Harness packages, unchanged, on cordon.
import assert from "node:assert/strict";
import { execFileSync, type StdioOptions, spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { Context } from "@deepseek-ai/cordis";
import Executor from "@deepseek-ai/dsh-bash-sandbox";
import { type SandboxMode, SandboxUnavailableError } from "@deepseek-ai/dsh-sandbox";
import LocalSandbox from "@deepseek-ai/dsh-sandbox-local";
import Policy from "@deepseek-ai/dsh-sandbox-policy";
import Subprocess from "@deepseek-ai/dsh-subprocess-local";
import { harnessRunner, program } from "cordon";
import CordonSandbox from "cordon/cordis";
import CordonFileSystem from "cordon/cordis-fs";
import { Box, until } from "./box.js";

type Mount = (ctx: Context, box: Box) => PromiseLike<unknown>;

const providers: Record<string, Mount> = {
  plugin: (ctx) => ctx.plugin(CordonSandbox),
  runnerCommand: (ctx) => ctx.plugin(LocalSandbox, harnessRunner),
  "landlock-run": async (ctx, { home }) => {
    await ctx.plugin(LocalSandbox, {});
    symlinkSync(program, `${home}/landlock-run`);
    // The harness's own hook, to have it probe and choose this binary as it would on a host without bubblewrap.
    (ctx.sandbox as LocalSandbox).internals = {
      probeBwrap: () => false,
      landlockLauncher: `${home}/landlock-run`,
    };
  },
};

async function harness(t: TestContext, mount: Mount, mode: SandboxMode) {
  const box = new Box(t);
  const ctx = new Context();
  t.after(() => ctx.fiber.dispose());
  await mount(ctx, box);
  await ctx.plugin(Policy, { mode, workspaceRoot: box.ws });
  await ctx.plugin(Subprocess);
  await ctx.plugin(Executor, {});
  const bash = (command: string, timeoutMs?: number) =>
    ctx.shell.run(ctx.shell.resolve({ command, workdir: box.ws, timeoutMs }));
  return { box, ctx, bash };
}

for (const [name, mount] of Object.entries(providers)) {
  for (const mode of ["read-only", "workspace-write"] as const) {
    test(`${name}: ${mode}`, async (t) => {
      const { box, bash } = await harness(t, mount, mode);
      const plain = await bash("echo said; echo >/dev/null && exit 3");
      assert.deepEqual([plain.exitCode, plain.stdout.text, plain.stderr.text], [3, "said\n", ""]);
      assert.deepEqual(plain.sandbox, { mode, denied: false, enforcement: "full" });

      const writes = mode === "workspace-write";
      assert.equal((await bash('touch new && rm "$(mktemp)"')).sandbox?.denied, !writes);
      assert.equal((await bash(`touch ${box.out}/new`)).sandbox?.denied, true);
      assert.deepEqual([readdirSync(box.ws), readdirSync(box.out)], [writes ? ["new"] : [], []]);
    });
  }

  test(`${name}: the harness's timeout leaves no process`, async (t) => {
    const { box, bash } = await harness(t, mount, "workspace-write");
    assert.ok((await bash("setsid sleep 600 & sleep 600", 300)).timedOut);
    await until(() => box.processes().length === 0, "the command to end");
  });

  test(`${name}: cordon's own failure is the harness's SANDBOX_UNAVAILABLE`, async (t) => {
    const { box, bash } = await harness(t, mount, "workspace-write");
    await bash("true");
    box.configure("no_such_key = 1");
    await assert.rejects(bash("touch ran"), (error) => {
      assert.ok(error instanceof SandboxUnavailableError);
      return error.message.includes("no_such_key");
    });
    assert.deepEqual(readdirSync(box.ws), []);
  });
}

test("plugin: verdicts are observed, not read from the command's messages", async (t) => {
  const { box, ctx, bash } = await harness(t, providers.plugin, "workspace-write");
  const silent = `touch ${box.out}/new 2>/dev/null`;
  const refused = await bash(silent);
  assert.equal(refused.sandbox?.denied, true);
  assert.ok(refused.stderr.text.includes(`${box.out}/new`));
  const lookalike = await bash("echo 'Permission denied (publickey). Read-only file system' >&2; exit 1");
  assert.equal(lookalike.sandbox?.denied, false);

  const background = ctx.shell.start(ctx.shell.resolve({ command: silent, workdir: box.ws }));
  await background.done;
  assert.equal(background.sandbox?.denied, true);
});

test("plugin: options apply, and a misspelt one fails the start", async (t) => {
  const { box, bash } = await harness(
    t,
    (ctx, { out }) => ctx.plugin(CordonSandbox, { write: [out] }),
    "read-only",
  );
  assert.equal((await bash(`touch ${box.out}/new`)).exitCode, 0);
  await assert.rejects(
    async () => await new Context().plugin(CordonSandbox, { hidden: [] } as object),
    /hidden/,
  );
});

test("plugin: what later releases ask for", async (t) => {
  const mount: Mount = (ctx) => ctx.plugin(CordonSandbox, { passDescriptor: [7] });
  const { box, ctx } = await harness(t, mount, "workspace-write");
  const sandbox = ctx.sandbox as CordonSandbox;
  for (const mode of ["read-only", "workspace-write"] as const) {
    const policy = { mode, workspaceRoot: box.ws, additionalWritableRoots: [box.out] };
    const { argv } = await sandbox.confine(["sh", "-c", `touch ${box.out}/${mode}; echo hello >&7`], policy);
    const stdio: StdioOptions = ["ignore", "ignore", "ignore", null, null, null, null, "pipe"];
    assert.equal(String(spawnSync(argv[0] ?? "", argv.slice(1), { stdio }).output[7]), "hello\n");
    assert.throws(() => sandbox.confine(["true"], policy, AbortSignal.abort()), { name: "AbortError" });
  }
  assert.deepEqual(readdirSync(box.out), ["workspace-write"]);
});

test("plugin: the harness's file tools have cordon's guards", async (t) => {
  const mount: Mount = (ctx, { out }) => ctx.plugin(CordonSandbox, { hide: [out] });
  const { box, ctx } = await harness(t, mount, "workspace-write");
  await ctx.plugin(CordonFileSystem, { cwd: box.ws });
  const { fs } = ctx;
  execFileSync("git", ["init", "-q", box.ws]);
  mkdirSync(`${box.ws}/.git/hooks`, { recursive: true });
  writeFileSync(`${box.out}/key`, "secret");
  symlinkSync(`${box.out}/key`, `${box.ws}/link`);

  await fs.writeText(await fs.resolve("notes"), "mine");
  assert.equal(await fs.readText(await fs.resolve("notes")), "mine");
  const refused = { code: "FS_SANDBOX_DENIED", message: /cordon's rule/ };
  await assert.rejects(fs.readText(await fs.resolve("link")), refused);
  await assert.rejects(fs.listDir(await fs.resolve(box.out)), refused);
  await assert.rejects(fs.writeText(await fs.resolve(".git/hooks/pre-commit"), "x"), refused);
  assert.ok(!readdirSync(`${box.ws}/.git/hooks`).includes("pre-commit"));
  assert.equal(readFileSync(`${box.ws}/notes`, "utf8"), "mine");
});
