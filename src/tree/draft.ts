import { Tree } from "./tree.ts";
import type { Attempt, Entry, Header, Node, NodeId, Note, SavedEntry } from "./types.ts";

/** An expected no. Its message tells a person or an agent what to do instead. */
export class Refusal extends Error {}

export interface Spend {
  spentMicros: number;
  reservedMicros: number;
}

/** What deciding needs from outside the tree. */
export interface Facts {
  now: number;
  /** Today's totals for each of the tree's daily scopes. */
  today: ReadonlyMap<string, Spend>;
}

// Providers scale images down to fewer tokens than this, and a token is never smaller than a byte.
const IMAGE_BYTES = 8_000;
const ENTRY_OVERHEAD_BYTES = 64;

export function bytesOf(entry: Entry): number {
  const images = entry.kind === "input" ? entry.attachments.length : 0;
  return Buffer.byteLength(JSON.stringify(entry)) + images * IMAGE_BYTES + ENTRY_OVERHEAD_BYTES;
}

export type NewNode = Pick<Node, "kind" | "name" | "goal"> & Partial<Node>;

/** One command's changes to a tree, while they are being decided. The tree underneath is never touched. */
export class Draft extends Tree {
  readonly entries: SavedEntry[] = [];
  readonly spend: (Spend & { day: string })[] = [];
  /** Nodes that may be able to move on. */
  readonly touched: Set<NodeId> = new Set();

  constructor(
    private readonly original: Tree,
    readonly facts: Facts,
  ) {
    super(original.setup, original.header, original);
  }

  get now(): number {
    return this.facts.now;
  }

  discard(): void {
    this.header = this.original.header;
    for (const collection of [this.own, this.index, this.touched]) collection.clear();
    this.entries.length = 0;
    this.spend.length = 0;
  }

  updateHeader(patch: Partial<Header>): void {
    this.header = { ...this.header, ...patch };
  }

  create(fields: NewNode): Node {
    const id = this.header.lastNode + 1;
    const counts = fields.question?.subject === undefined;
    this.updateHeader({ lastNode: id, nodeCount: this.header.nodeCount + (counts ? 1 : 0) });
    this.put({
      id,
      prompt: "",
      tier: "standard",
      returns: "text",
      blockedBy: [],
      state: "pending",
      attempts: 0,
      inbox: [],
      calls: [],
      costMicros: 0,
      ...fields,
    });
    this.touched.add(id);
    return this.node(id);
  }

  /** The first of `stem`, `stem-2`, `stem-3`… that no node has. */
  freeName(stem: string): string {
    let name = stem;
    for (let count = 2; this.named(name); count++) name = `${stem}-${count}`;
    return name;
  }

  update(id: NodeId, patch: Partial<Node>): Node {
    this.put({ ...this.node(id), ...patch });
    this.touched.add(id);
    return this.node(id);
  }

  attempt(id: NodeId): Attempt {
    const { attempt } = this.node(id);
    if (!attempt) throw new Error(`Node ${id} of tree ${this.id} has not started.`);
    return attempt;
  }

  updateAttempt(id: NodeId, patch: Partial<Attempt>): void {
    this.update(id, { attempt: { ...this.attempt(id), ...patch } });
  }

  see(id: NodeId, nodes: Node[]): void {
    const results = nodes.filter((node) => node.state === "complete").map((node) => node.id);
    if (results.length > 0) this.updateAttempt(id, { saw: [...new Set([...this.attempt(id).saw, ...results])] });
  }

  notify(id: NodeId, note: Note): void {
    this.update(id, { inbox: [...this.node(id).inbox, note] });
  }

  append(id: NodeId, entry: Entry): void {
    const { length, size } = this.attempt(id);
    this.entries.push({ node: id, attempt: this.node(id).attempts, index: length, at: this.now, entry });
    this.updateAttempt(id, { length: length + 1, size: { ...size, bytes: size.bytes + bytesOf(entry) } });
  }
}
