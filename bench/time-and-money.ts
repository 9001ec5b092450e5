import { criticalPathMs } from "./critical-path.ts";
import { type Figure, inTurn, type Options, sum } from "./figures.ts";
import { repliesOf, SYSTEMS, type System } from "./scripts.ts";
import { trial } from "./trial.ts";
import { example, sharedContext, uneven, type Workload } from "./workloads.ts";

/** A second to the first token and 100 tokens a second, played four times as fast. */
const pace = { firstTokenMs: 250, msPerOutputToken: 2.5 };
const slots = 16;

async function measure(system: System, workload: Workload) {
  const { ms, calls } = await trial(system, workload, { slots, pace });
  const cached = sum(calls.map(({ usage }) => usage.cache_read_input_tokens));
  const fresh = sum(calls.map(({ usage }) => usage.input_tokens + usage.cache_creation_input_tokens));
  return {
    ms,
    pathMs: system === "cord" ? criticalPathMs(workload, calls, pace, slots) : 0,
    dollars: sum(calls.map(({ costMicros }) => costMicros)) / 1e6,
    cachedPercent: (100 * cached) / (cached + fresh),
    calls: calls.length,
  };
}

export async function timeAndMoney({ rounds }: Options): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const workload of [example, uneven, sharedContext]) {
    const systems: System[] = ["cord", "deepagents"];
    if (workload === uneven) systems.push("atOnce");
    if (workload === sharedContext) systems.push("isolated");
    const results = await inTurn(workload.title, rounds, systems, (system) => measure(system, workload));
    const { cord } = results;
    const replies = repliesOf(workload).length;
    const title = (what: string) => `${what}, ${workload.title}${replies > 1 ? `, planned in ${replies} replies` : ""}`;
    const beside = (system: System, field: keyof typeof cord) => ({
      cord: cord[field],
      against: { title: SYSTEMS[system].title, value: results[system][field] },
    });
    const halfOn = (only: Workload): Figure["target"] => (workload === only ? ["at most", 0.5] : undefined);
    const path = { title: "critical path", value: cord.pathMs };
    figures.push(
      { title: title("Wall time"), unit: "ms", cord: cord.ms, against: path, target: ["at most", 1.02] },
      { title: title("Wall time"), unit: "ms", ...beside("deepagents", "ms"), target: halfOn(uneven) },
      { title: title("Dollars"), unit: "$", ...beside("deepagents", "dollars"), target: halfOn(sharedContext) },
    );
    if (workload === example) {
      figures.push(
        { title: title("Model calls"), unit: "", cord: cord.calls, target: ["exactly", 6] },
        { title: title("Model calls"), unit: "", ...beside("deepagents", "calls") },
      );
    }
    if (workload === uneven) {
      const { ms, dollars } = results.atOnce;
      const atOnce = (what: string) => `${what}, ${workload.title}, planned in one reply`;
      figures.push(
        { title: atOnce("Wall time"), unit: "ms", ...beside("deepagents", "ms"), cord: ms },
        { title: atOnce("Dollars"), unit: "$", ...beside("deepagents", "dollars"), cord: dollars },
      );
    }
    if (workload === sharedContext) {
      figures.push(
        { title: title("Dollars"), unit: "$", ...beside("isolated", "dollars") },
        { title: title("Input read from cache"), unit: "%", cord: cord.cachedPercent, target: ["at least", 85] },
      );
    }
  }
  return figures;
}
