import { type Header, type Node, type NodeId, ROOT, type Setup } from "./types.ts";

export function isFinished(node: Node): boolean {
  return node.state === "complete" || node.state === "failed" || node.state === "cancelled";
}

/** Cord's own questions hang under the root, but no agent sees them or waits for them as children. */
export function isCordsOwn(node: Node): boolean {
  return node.question?.subject !== undefined;
}

export function dependenciesOf(node: Node): NodeId[] {
  return node.after ? [...node.blockedBy, ...node.after] : node.blockedBy;
}

export function nameKey(name: string): string {
  return name.trim().normalize("NFKC").toLowerCase();
}

/**
 * A tree's nodes, indexed so that a look-up costs only what it returns. Nodes are immutable values.
 * A tree with a `base` holds just what differs from it, which makes trying a change cheap.
 */
export class Tree {
  protected readonly own: Map<NodeId, Node> = new Map();
  protected readonly index: Map<string, NodeId[]> = new Map();

  constructor(
    readonly setup: Setup,
    public header: Header,
    protected readonly base?: Tree,
  ) {}

  get id(): string {
    return this.header.id;
  }

  get root(): Node {
    return this.node(ROOT);
  }

  find(id: NodeId): Node | undefined {
    return this.own.get(id) ?? this.base?.find(id);
  }

  node(id: NodeId): Node {
    const node = this.find(id);
    if (!node) throw new Error(`Tree ${this.id} has no node ${id}.`);
    return node;
  }

  named(name: string): Node | undefined {
    return this.indexed(`name:${nameKey(name)}`).next().value;
  }

  /** Every node ever created, superseded ones included, oldest first. */
  history(): Node[] {
    return Array.from({ length: this.header.lastNode }, (_, at) => this.node(at + 1));
  }

  nodes(): Node[] {
    return this.history().filter((node) => !node.superseded);
  }

  children(id: NodeId): Node[] {
    return [...this.indexed(`parent:${id}`)].reverse();
  }

  /** Looks at the newest first, which is the likeliest to be unfinished. */
  someChild(id: NodeId, test: (child: Node) => boolean): boolean {
    for (const child of this.indexed(`parent:${id}`)) if (!isCordsOwn(child) && test(child)) return true;
    return false;
  }

  descendants(id: NodeId): Node[] {
    return this.children(id).flatMap((child) => [child, ...this.descendants(child.id)]);
  }

  /** From the root down to the node's parent. */
  ancestors(id: NodeId): Node[] {
    const { parent } = this.node(id);
    return parent === undefined ? [] : [...this.ancestors(parent), this.node(parent)];
  }

  isBelow(id: NodeId, ancestor: NodeId): boolean {
    return this.ancestors(id).some((node) => node.id === ancestor);
  }

  dependents(id: NodeId): Node[] {
    return [...this.indexed(`needs:${id}`)].reverse();
  }

  questions(): Node[] {
    return [...this.indexed("question")].reverse();
  }

  /** The nodes that differ from the base. */
  changed(): Node[] {
    return [...this.own.values()].sort((a, b) => a.id - b.id);
  }

  put(node: Node): void {
    const before = this.find(node.id);
    this.own.set(node.id, node);
    if (before && before.after === node.after && before.blockedBy === node.blockedBy) return;
    const known = new Set(before && indexKeys(before));
    for (const key of indexKeys(node)) {
      if (known.has(key)) continue;
      const ids = this.index.get(key);
      if (ids) ids.push(node.id);
      else this.index.set(key, [node.id]);
    }
  }

  absorb(changes: { header: Header; nodes: Node[] }): void {
    this.header = changes.header;
    for (const node of changes.nodes) this.put(node);
  }

  private *indexed(key: string): Generator<Node, undefined> {
    for (let layer: Tree | undefined = this; layer; layer = layer.base) {
      const ids = layer.index.get(key) ?? [];
      for (let at = ids.length - 1; at >= 0; at--) {
        const node = this.node(ids[at] as NodeId);
        if (!node.superseded) yield node;
      }
    }
  }
}

function indexKeys(node: Node): string[] {
  return [
    `name:${nameKey(node.name)}`,
    `parent:${node.parent}`,
    ...dependenciesOf(node).map((id) => `needs:${id}`),
    ...(node.question ? ["question"] : []),
  ];
}
