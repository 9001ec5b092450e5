import assert from "node:assert/strict";
import { join } from "node:path";
import { type ClaudeRequest, startClaude } from "../test/fakes/claude.ts";
import type { Turn } from "../test/fakes/script.ts";
import { median } from "./figures.ts";
import { inScratchFolder, request, withProcess } from "./processes.ts";
import { SYSTEMS, type System } from "./scripts.ts";
import {
  DOCUMENTS,
  exampleWithoutQuestion,
  FINAL_ANSWER,
  marksIn,
  PERSONS_ANSWER,
  type Workload,
} from "./workloads.ts";

export const MODEL = "claude-sonnet-5-6";
const WARM_UP_TREES = 20;
const HOUR_MS = 3_600_000;

export interface Pace {
  firstTokenMs: number;
  msPerOutputToken: number;
}

export interface Conditions {
  slots: number;
  /** With a pace the fake also checks the API's rules and bills its cache. Without, it does as little as it can. */
  pace?: Pace;
  /** For work too short to time once. */
  repeats?: number;
  /** Where to write a CPU profile. */
  profile?: string;
}

export interface Trial {
  ms: number;
  cpuMs: number;
  peakMb: number;
  calls: ClaudeRequest[];
}

/** Throws unless every node of every tree was called with what it needed, and every tree gave the final answer. */
function checkWork({ tasks, trees, documents }: Workload, turns: Turn[], answers: string[]): void {
  assert.deepEqual(answers, Array(trees).fill(FINAL_ANSWER), "A tree did not give the final answer.");
  const needs = new Map(tasks.filter(({ kind }) => kind !== "ask").map(({ name, needs }) => [name, needs]));
  needs.set(
    "root",
    tasks.map(({ name }) => name),
  );
  const informed = new Map<string, number>();
  for (const { node, prompt } of turns) {
    const marks = marksIn(prompt);
    const hasAll = [...needs.get(node)!, ...documents].every((name) => marks.has(name));
    if (hasAll) informed.set(node, (informed.get(node) ?? 0) + 1);
  }
  for (const name of needs.keys()) {
    assert.equal(informed.get(name), trees, `${name} was not called once a tree with all that it needs.`);
  }
}

function checkSlots(calls: ClaudeRequest[], slots: number): void {
  const ends = calls.map(({ endedAt }) => endedAt!).sort((a, b) => a - b);
  const kept = calls.slice(slots).every(({ startedAt }, index) => startedAt >= ends[index]!);
  assert(kept, `More than ${slots} calls were in flight.`);
}

/** One system does one workload, in a new process on a new database, once it has warmed up. */
export async function trial(system: System, workload: Workload, conditions: Conditions): Promise<Trial> {
  const { slots, pace, repeats = 1, profile } = conditions;
  const { file, script } = SYSTEMS[system];
  let skippedMs = 0;
  const options = { bare: !pace, keepBodies: false, now: () => Date.now() + skippedMs };
  const claude = await startClaude(script(exampleWithoutQuestion), options);

  const run = (cwd: string) =>
    withProcess({ file: `bench/systems/${file}`, cwd }, async (child) => {
      const { url, apiKey } = claude;
      const tools = { documents: workload.documents.length > 0 ? DOCUMENTS : undefined, answer: PERSONS_ANSWER };
      await request(child, "open", { url, apiKey, model: MODEL, slots, database: join(cwd, "state.db"), ...tools });
      for (let count = 0; count < WARM_UP_TREES; count++) await request(child, "run", { goal: "Warm up.", trees: 1 });
      // The warm-up must leave nothing in the prompt cache.
      skippedMs = HOUR_MS;
      Object.assign(options, pace);

      const reply = script(workload);
      const runs = [];
      for (let count = 0; count < repeats; count++) {
        const turns: Turn[] = [];
        claude.requests.length = 0;
        claude.script = (turn) => {
          turns.push(turn);
          return reply(turn);
        };
        runs.push(await request(child, "run", { goal: workload.goal, trees: workload.trees, profile }));
        assert.deepEqual(claude.rejected, []);
        checkWork(workload, turns, runs.at(-1).answers);
        checkSlots(claude.requests, slots);
      }
      const middle = (field: string) => median(runs.map((each) => each[field]));
      return { ms: middle("ms"), cpuMs: middle("cpuMs"), peakMb: runs.at(-1).peakMb, calls: claude.requests };
    });
  return inScratchFolder(run).finally(claude.close);
}
