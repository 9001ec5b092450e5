import { randomUUID } from "node:crypto";
import type { Blobs, Head, Mode } from "./types.ts";

/** How files differ from the pinned commit. `null` is a deleted file. */
type Overlay = Map<string, Entry | null>;

interface Entry {
  blob: string;
  mode: Mode;
  sizeBytes: number;
}

export interface Snapshot {
  parents: string[];
  /** Greater than every ancestor's. */
  depth: number;
  overlay: Overlay;
  /** Paths in which a merge has left conflict markers. */
  marked: string[];
}

export async function loadSnapshot(blobs: Blobs, head: Head): Promise<Snapshot> {
  if (head === undefined) return { parents: [], depth: 0, overlay: new Map(), marked: [] };
  const stored = JSON.parse(Buffer.from(await blobs.get(head)).toString());
  return { ...stored, overlay: new Map(stored.overlay) };
}

export function saveSnapshot(blobs: Blobs, snapshot: Snapshot): Promise<string> {
  // Without an id, a change that was undone and then made again would count as already merged.
  return blobs.put(Buffer.from(JSON.stringify({ ...snapshot, overlay: [...snapshot.overlay], id: randomUUID() })));
}

/** The nearest common ancestors. None means the untouched commit. */
export async function mergeBases(blobs: Blobs, ours: Head[], theirs: Head[]): Promise<string[]> {
  const [OURS, THEIRS, BELOW_A_BASE] = [1, 2, 4];
  const frontier = new Map<string, { head: string; depth: number; parents: string[]; flags: number }>();

  async function reach(heads: Head[], flags: number): Promise<void> {
    for (const head of heads.filter((head) => head !== undefined)) {
      const known = frontier.get(head);
      const { depth, parents } = known ?? (await loadSnapshot(blobs, head));
      frontier.set(head, { head, depth, parents, flags: flags | (known?.flags ?? 0) });
    }
  }

  function isOpen(side: number): boolean {
    return [...frontier.values()].some(({ flags }) => flags & side && !(flags & BELOW_A_BASE));
  }

  await reach(ours, OURS);
  await reach(theirs, THEIRS);
  const bases = [];
  while (isOpen(OURS) && isOpen(THEIRS)) {
    const deepest = [...frontier.values()].reduce((a, b) => (b.depth > a.depth ? b : a));
    frontier.delete(deepest.head);
    const isBase = deepest.flags === (OURS | THEIRS);
    if (isBase) bases.push(deepest.head);
    await reach(deepest.parents, deepest.flags | (isBase ? BELOW_A_BASE : 0));
  }
  return bases;
}

/** Includes each of `heads` that another of them descends from. */
export async function superseded(blobs: Blobs, heads: Head[]): Promise<Set<Head>> {
  const queue = [];
  for (const head of heads.filter((head) => head !== undefined)) {
    const { depth, parents } = await loadSnapshot(blobs, head);
    queue.push({ depth, parents });
  }
  const shallowest = Math.min(...queue.map(({ depth }) => depth));
  const ancestors = new Set<Head>();
  for (const { depth, parents } of queue) {
    for (const parent of depth > shallowest ? parents.filter((parent) => !ancestors.has(parent)) : []) {
      ancestors.add(parent);
      const { depth, parents } = await loadSnapshot(blobs, parent);
      queue.push({ depth, parents });
    }
  }
  return ancestors;
}
