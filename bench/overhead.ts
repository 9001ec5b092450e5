import { join } from "node:path";
import { type Figure, inTurn, type Options } from "./figures.ts";
import { SYSTEMS, type System } from "./scripts.ts";
import { trial } from "./trial.ts";
import { chain, exampleWithoutQuestion, fanOut, manyTrees, type Workload } from "./workloads.ts";

const slots = 1_000;

const CASES: { workload: Workload; tenfold?: Workload; repeats?: number; mustBeatBare?: boolean }[] = [
  { workload: exampleWithoutQuestion, repeats: 21 },
  { workload: chain(200), tenfold: chain(2_000) },
  { workload: fanOut(1_000), tenfold: fanOut(10_000), mustBeatBare: true },
  { workload: manyTrees(200), tenfold: manyTrees(2_000), mustBeatBare: true },
];

export async function overhead({ rounds, profiles }: Options): Promise<Figure[]> {
  async function measure(system: System, workload: Workload, repeats?: number) {
    const name = `${workload.title.replace(/\W+/g, "-")}.cpuprofile`;
    const profile = profiles && system === "cord" ? join(profiles, name) : undefined;
    const { ms, cpuMs, peakMb } = await trial(system, workload, { slots, repeats, profile });
    return { ms, cpuMs, peakMb };
  }

  const figures: Figure[] = [];
  for (const { workload, tenfold, repeats, mustBeatBare } of CASES) {
    const results = await inTurn(workload.title, rounds, ["cord", "agents", "bare"], (system) =>
      measure(system, workload, repeats),
    );
    const beside = (system: "agents" | "bare", field: "ms" | "peakMb") => ({
      cord: results.cord[field],
      against: { title: SYSTEMS[system].title, value: results[system][field] },
    });
    const title = `Time, ${workload.title}`;
    figures.push(
      { title, unit: "ms", ...beside("agents", "ms"), target: ["at most", 0.5] },
      { title, unit: "ms", ...beside("bare", "ms"), target: mustBeatBare ? ["under", 1] : undefined },
    );
    if (workload.trees > 1) {
      const memory = beside("agents", "peakMb");
      figures.push({ title: `Peak memory, ${workload.title}`, unit: "MB", ...memory, target: ["at most", 0.5] });
    }
    if (tenfold) {
      figures.push({
        title: `Time, ${tenfold.title} (one run)`,
        unit: "ms",
        cord: (await measure("cord", tenfold)).ms,
        against: { title: `Cord, ${workload.title}`, value: results.cord.ms },
        target: ["at most", 12],
      });
    }
  }
  return figures;
}
