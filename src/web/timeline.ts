import { dependenciesOf, isCordsOwn, type Tree } from "../tree/tree.ts";
import type { Node, NodeId, SavedEntry } from "../tree/types.ts";

/** A time during which one node's agent worked without a rest, or its question was open. */
export interface Stretch {
  node: NodeId;
  from: number;
  to: number;
}

/** Work begins with an input and lasts to the entry before the next input. Work still going on ends at infinity. */
export function stretchesOf(node: Node, entries: SavedEntry[]): Stretch[] {
  const end = node.finishedAt ?? Infinity;
  if (node.question) return node.startedAt === undefined ? [] : [{ node: node.id, from: node.startedAt, to: end }];
  const stretches: Stretch[] = [];
  for (const { at, entry } of entries) {
    const open = stretches.at(-1);
    if (open && entry.kind !== "input") open.to = at;
    else stretches.push({ node: node.id, from: at, to: at });
  }
  const last = stretches.at(-1);
  const working = node.state === "active" && (node.calls.length > 0 || node.attempt?.replyId !== undefined);
  const cutShort = node.reason !== undefined && node.attempt?.length && !node.attempt.resting;
  if (last && (working || cutShort)) last.to = end;
  return stretches;
}

function latest(stretches: Stretch[]): Stretch | undefined {
  return stretches.reduce<Stretch | undefined>((best, each) => (best && best.to >= each.to ? best : each), undefined);
}

/** From the stretch that ended last, back through whatever each one had to wait longest for. Earliest first. */
export function criticalPath(tree: Tree, stretches: ReadonlyMap<NodeId, Stretch[]>): Stretch[] {
  const of = (id: NodeId | undefined): Stretch[] => (id !== undefined && stretches.get(id)) || [];
  const decisions = tree.questions().filter(isCordsOwn);
  const path = new Set<Stretch>();
  let step = latest(tree.nodes().flatMap(({ id }) => of(id).slice(-1)));
  while (step) {
    path.add(step);
    const { from } = step;
    const node = tree.node(step.node);
    const isFirst = of(node.id)[0] === step;
    const awaited = [...(isFirst ? [] : tree.children(node.id)), ...decisions].map(({ id }) => id);
    const causes = [...dependenciesOf(node), ...awaited, isFirst ? node.parent : node.id];
    step = latest(causes.flatMap(of).filter((cause) => cause.to <= from && !path.has(cause)));
  }
  return [...path].reverse();
}

export interface Scale {
  /** From 0 to 100. */
  percentAt(time: number): number;
  /** How long at least one agent was working. */
  busyMs: number;
  shortened: { from: number; to: number }[];
}

/** An answer may take days and the work seconds, so a time in which no agent worked is drawn no longer than this. */
const LONGEST_GAP_SHARE = 0.15;

export function scaleFor(work: Stretch[], start: number, end: number): Scale {
  const gaps: Scale["shortened"] = [];
  let reached = start;
  for (const { from, to } of [...work, { from: end, to: end }].sort((a, b) => a.from - b.from)) {
    if (from > reached) gaps.push({ from: reached, to: from });
    reached = Math.max(reached, to);
  }
  const busyMs = gaps.reduce((left, { from, to }) => left - (to - from), end - start);
  const longestMs = Math.max(1, busyMs * LONGEST_GAP_SHARE);
  const shortened = gaps.filter(({ from, to }) => to - from > 2 * longestMs);
  const drawn = (time: number): number =>
    shortened.reduce(
      (at, { from, to }) => at - Math.max(0, Math.min(time, to) - from) * (1 - longestMs / (to - from)),
      time - start,
    );
  const length = drawn(end) || 1;
  return { busyMs, shortened, percentAt: (time) => Math.round((1e4 * drawn(time)) / length) / 100 };
}
