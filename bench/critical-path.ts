import type { ClaudeRequest } from "../test/fakes/claude.ts";
import { sum } from "./figures.ts";
import { repliesOf } from "./scripts.ts";
import type { Pace } from "./trial.ts";
import type { Task, Workload } from "./workloads.ts";

/**
 * How long Cord's calls would take if nothing but the model took any time. A task starts once it is planned, its needs
 * are met and a slot is free. A fork that read what an earlier fork cached also waits for that one's first token.
 */
export function criticalPathMs(workload: Workload, calls: ClaudeRequest[], pace: Pace, slots: number): number {
  const { tasks } = workload;
  const callsOf = (name: string) => calls.filter(({ node }) => node === name);
  const modelMs = (some: ClaudeRequest[]) =>
    sum(some.map(({ usage }) => pace.firstTokenMs + usage.output_tokens * pace.msPerOutputToken));
  const replies = repliesOf(workload);
  const plannedAt = (task: Task) =>
    modelMs(callsOf("root").slice(0, replies.findIndex((created) => created.includes(task)) - replies.length));
  const cachedTokens = (task: Task) => callsOf(task.name)[0]!.usage.cache_read_input_tokens;
  const coldTokens = Math.min(...tasks.filter(({ kind }) => kind === "fork").map(cachedTokens));
  const warmingMs = (task: Task) => (task.kind === "fork" && cachedTokens(task) > coldTokens ? pace.firstTokenMs : 0);

  const ends = new Map<string, number>();
  const readyAt = (task: Task) =>
    Math.max(plannedAt(task), ...task.needs.map((name) => ends.get(name) ?? Infinity)) + warmingMs(task);
  const freeAt: number[] = Array(slots).fill(0);
  while (ends.size < tasks.length) {
    const next = tasks.filter(({ name }) => !ends.has(name)).sort((a, b) => readyAt(a) - readyAt(b))[0]!;
    freeAt.sort((a, b) => a - b);
    if (next.kind !== "ask") freeAt[0] = Math.max(freeAt[0]!, readyAt(next)) + modelMs(callsOf(next.name));
    ends.set(next.name, next.kind === "ask" ? readyAt(next) : freeAt[0]!);
  }
  return Math.max(...ends.values()) + modelMs(callsOf("root").slice(-1));
}
