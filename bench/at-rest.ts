import assert from "node:assert/strict";
import type { ChildProcess } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { create } from "tar";
import { startClaude } from "../test/fakes/claude.ts";
import { ask, complete } from "../test/fakes/script.ts";
import { type Figure, inTurn, type Options } from "./figures.ts";
import { inScratchFolder, request, withProcess } from "./processes.ts";
import { MODEL } from "./trial.ts";

const TREES = 10_000;
const FILES = 20_000;
/** Long enough for finished jobs to be tidied and idle connections to close. */
const SETTLE_MS = 6_000;
const IDLE_MS = 3_000;

async function withCord<Value>(cwd: string, database: string, work: (child: ChildProcess) => Promise<Value>) {
  const asking = () => [ask({ question: "Which one?" }), complete("Asked.")];
  const { url, apiKey, close } = await startClaude(asking, { bare: true });
  return withProcess({ file: "bench/systems/at-rest.js", cwd, nodeFlags: ["--expose-gc"] }, async (child) => {
    await request(child, "open", { url, apiKey, model: MODEL, slots: 16, database });
    return work(child);
  }).finally(close);
}

export function waitingTrees({ rounds }: Options): Promise<Figure[]> {
  return inScratchFolder(async (cwd) => {
    const running = await withCord(cwd, "full.db", async (child) => {
      const before = await request(child, "memory");
      await request(child, "leaveWaiting", { trees: TREES });
      await sleep(SETTLE_MS);
      const { wakeUps } = await request(child, "idle", { ms: IDLE_MS });
      const after = await request(child, "memory");
      assert.equal((await request(child, "countWaiting")).trees, TREES);
      return { wakeUps, heldMb: after.heldMb - before.heldMb, residentMb: after.residentMb - before.residentMb };
    });
    await withCord(cwd, "empty.db", async () => {});
    const { full, empty } = await inTurn("restart", 3 * rounds, ["full", "empty"], (name) => {
      const startedAt = performance.now();
      return withCord(cwd, `${name}.db`, async (child) => ({
        ms: performance.now() - startedAt,
        residentMb: (await request(child, "memory")).residentMb as number,
      }));
    });
    const title = (what: string) => `${TREES.toLocaleString("en")} waiting trees: ${what}`;
    const residentMb = full.residentMb - empty.residentMb;
    const against = { title: "Cord, no trees", value: empty.ms };
    return [
      { title: title(`wake-ups in ${IDLE_MS / 1000} s`), unit: "", cord: running.wakeUps, target: ["exactly", 0] },
      { title: title("more heap, having run them"), unit: "MB", cord: running.heldMb, target: ["under", 20] },
      { title: title("more resident memory, having run them"), unit: "MB", cord: running.residentMb },
      { title: title("more resident memory, restarted"), unit: "MB", cord: residentMb, target: ["under", 20] },
      { title: title("restart"), unit: "ms", cord: full.ms, against, target: ["at most", 1.05] },
    ];
  });
}

export function search({ rounds }: Options): Promise<Figure[]> {
  return inScratchFolder(async (cwd) => {
    for (let number = 0; number < FILES; number++) {
      const folder = join(cwd, "top", `package-${number % 200}`);
      const lines = Array.from({ length: 100 }, (_, line) => `export const value${number}_${line} = compute(${line});`);
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, `file-${number}.ts`), lines.join("\n"));
    }
    create({ cwd, file: join(cwd, "top.tgz"), gzip: { level: 1 }, sync: true }, ["top"]);

    return withCord(cwd, "cord.db", async (child) => {
      const once = async () => {
        const { found, ms } = await request(child, "search", { archive: "top.tgz", pattern: `value${FILES - 1}_99 ` });
        assert.match(found, new RegExp(`file-${FILES - 1}\\.ts`));
        return { ms };
      };
      const title = `search_files, ${FILES.toLocaleString("en")} files`;
      const first = await once();
      const { cord } = await inTurn(title, rounds, ["cord"], once);
      return [
        { title: `${title}, with unpacking`, unit: "ms", cord: first.ms },
        { title, unit: "ms", cord: cord.ms },
      ];
    });
  });
}
