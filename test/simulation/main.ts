// npm run simulate [-- FIRST[-LAST]]. One seed prints its trace. A range is shared among the cores.
import { fork } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { processes: { type: "string" }, bail: { type: "boolean" } },
});
const [, from, to = from] = /^(\d+)(?:-(\d+))?$/.exec(positionals[0] ?? "1-10000") ?? [];
const [first, last, processes] = [Number(from), Number(to), Number(values.processes ?? availableParallelism())];

async function runOne() {
  const { trace, problems } = await (await import("./simulate.ts")).simulate(first);
  console.log([...trace, `Seed ${first} ${problems.length > 0 ? "failed" : "passed"}.`].join("\n"));
  return problems.length === 0;
}

async function runMany() {
  const startedAt = performance.now();
  const struck = new Map<string, number>();
  let [next, passed, failed] = [first, 0, 0];
  async function work() {
    const child = fork(fileURLToPath(import.meta.url), { execArgv: [...process.execArgv, "--max-semi-space-size=64"] });
    const feed = () => (next > last || (values.bail && failed > 0) ? child.kill() : child.send(next++));
    child.on("message", ({ seed, problems, faults }: any) => {
      for (const [fault, count] of Object.entries<number>(faults)) struck.set(fault, (struck.get(fault) ?? 0) + count);
      if (problems.length === 0) passed++;
      else if (++failed <= 50) console.log(`Seed ${seed}: ${problems[0].split("\n")[0]}`);
      if ((passed + failed) % 1000 === 0) console.error(`${passed + failed} seeds run`);
      feed();
    });
    feed();
    await once(child, "exit");
  }
  await Promise.all(Array.from({ length: processes }, work));
  for (const [fault, count] of [...struck].sort()) console.log(`${String(count).padStart(7)}  ${fault}`);
  console.log(
    `${passed} seeds passed and ${failed} failed, in ${Math.round((performance.now() - startedAt) / 1000)} s.`,
  );
  if (failed > 0) console.log("For a seed's trace: npm run simulate -- SEED");
  return passed === last - first + 1;
}

if (process.send) {
  const simulating = import("./simulate.ts");
  process.on("message", async (seed: number) => {
    const { problems, faults } = await (await simulating).simulate(seed);
    process.send!({ seed, problems, faults });
  });
} else if (first <= last && processes >= 1) {
  process.exitCode = (await (first === last ? runOne() : runMany())) ? 0 : 1;
} else {
  console.error("Give one seed or a range, such as 7 or 1-300, and at least one process.");
  process.exitCode = 2;
}
