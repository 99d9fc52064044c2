import assert from "node:assert/strict";
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import type { TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";

export async function until(condition: () => unknown, what: string): Promise<void> {
  for (const deadline = Date.now() + 30_000; !condition(); await setTimeout(10)) {
    assert.ok(Date.now() < deadline, `gave up waiting for ${what}`);
  }
}

/** One test's home, which this process then uses, its workspace, and a directory outside every writable root. */
export class Box {
  readonly root = realpathSync(mkdtempSync("/var/tmp/cordon-test-"));
  readonly home = `${this.root}/home`;
  readonly ws = `${this.root}/ws`;
  readonly out = `${this.root}/out`;

  constructor(test: TestContext) {
    for (const directory of [this.home, this.ws, this.out]) mkdirSync(directory);
    for (const name of Object.keys(process.env)) if (/^(XDG|CORDON)_/.test(name)) delete process.env[name];
    process.env.HOME = this.home;
    test.after(async () => {
      for (const id of this.processes()) {
        try {
          process.kill(id, "SIGKILL");
        } catch (error) {
          // It has ended with its parent since it was listed.
          if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
        }
      }
      await until(() => this.processes().length === 0, "the test's processes to end");
      rmSync(this.root, { recursive: true });
    });
  }

  configure(toml: string): void {
    mkdirSync(`${this.home}/.config/cordon`, { recursive: true });
    writeFileSync(`${this.home}/.config/cordon/config.toml`, toml);
  }

  /** The live processes that were started with this home. */
  processes(): number[] {
    const isOurs = (id: string) => {
      try {
        return readFileSync(`/proc/${id}/environ`, "latin1").includes(`HOME=${this.home}\0`);
      } catch {
        return false;
      }
    };
    return readdirSync("/proc").filter(isOurs).map(Number);
  }
}
