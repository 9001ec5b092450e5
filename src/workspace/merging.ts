import { mergeBases, superseded } from "./snapshots.ts";
import { adopt, type Combined, explain, leavesMarkers, MARKER, threeWay } from "./three-way.ts";
import type { Head, Merged } from "./types.ts";
import { type Repository, View } from "./view.ts";

export interface Incoming {
  head: Head;
  /** Who made the changes, for the sentences about conflicts. */
  label: string;
}

export async function merge(repository: Repository, ours: Head, theirs: Head, label: string): Promise<Merged> {
  if (theirs === undefined || theirs === ours) return { head: ours, conflicts: [] };
  const bases = await mergeBases(repository.blobs, [ours], [theirs]);
  if (bases.includes(theirs)) return { head: ours, conflicts: [] };
  if (ours === undefined || bases.includes(ours)) return { head: theirs, conflicts: [] };
  const [ourView, theirView] = await Promise.all([View.open(repository, ours), View.open(repository, theirs)]);
  let best = await threeWay(await ancestor(repository, bases), ourView, theirView);
  if (best.conflicts.length && bases.length > 1) {
    // Markers depend on which side came first, so a conflict that one side still holds may match the other order.
    const other = await threeWay(await ancestor(repository, [...bases].reverse()), ourView, theirView);
    if (other.conflicts.length < best.conflicts.length) best = other;
  }
  return finish(best, label, theirView);
}

/** Skips each head that another includes, so that a conflict which one of them has resolved is not met at all. */
export async function mergeAll(repository: Repository, ours: Head, incoming: Incoming[]): Promise<Merged> {
  const heads = incoming.map(({ head }) => head);
  const skipped = await superseded(repository.blobs, heads);
  const result: Merged = { head: ours, conflicts: [] };
  for (const { head, label } of incoming.filter(({ head }) => !skipped.has(head))) {
    const merged = await merge(repository, result.head, head, label);
    result.head = merged.head;
    result.conflicts.push(...merged.conflicts);
  }
  return result;
}

export async function pick(ours: View, from: View, to: View, label: string): Promise<Merged> {
  if (from.head === to.head) return { head: ours.head, conflicts: [] };
  return finish(await threeWay(from, ours, to), label);
}

export async function unresolved(view: View): Promise<string[]> {
  const paths = [];
  for (const path of view.snapshot.marked) {
    if (view.snapshot.overlay.has(path) && MARKER.test(String((await view.content(path))?.bytes))) paths.push(path);
  }
  return paths.sort();
}

async function finish({ view, conflicts }: Combined, label: string, merged?: View): Promise<Merged> {
  return { head: await view.save(merged), conflicts: conflicts.map((conflict) => explain(conflict, label)) };
}

/** Several nearest ancestors, as after a criss-cross, are merged into one. */
async function ancestor(repository: Repository, [first, ...rest]: string[]): Promise<View> {
  const next = await View.open(repository, first);
  if (!rest.length) return next;
  const base = await ancestor(repository, await mergeBases(repository.blobs, [first], rest));
  const { view, conflicts } = await threeWay(base, next, await ancestor(repository, rest));
  // Keeping either side here would make the other look like a deliberate change, and win in silence.
  for (const conflict of conflicts) if (!leavesMarkers(conflict)) adopt(view, base, conflict.path);
  return view;
}
