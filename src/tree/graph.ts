import { dependenciesOf, type Tree } from "./tree.ts";
import type { NodeId } from "./types.ts";

// Finished nodes count too: a retry can reopen any of them, and must not close a cycle by doing so.
function waitsFor(tree: Tree, id: NodeId): NodeId[] {
  return [...dependenciesOf(tree.node(id)), ...tree.children(id).map((child) => child.id)];
}

/** Whether `from` is one of `targets`, or waits for one through any dependencies and children. */
export function reaches(tree: Tree, from: NodeId, targets: ReadonlySet<NodeId>): boolean {
  const seen = new Set([from]);
  for (const id of seen) {
    if (targets.has(id)) return true;
    for (const next of waitsFor(tree, id)) seen.add(next);
  }
  return false;
}

/** The first cycle that can be reached from `starts`, as the nodes round it. */
export function findCycle(tree: Tree, starts: NodeId[]): NodeId[] | undefined {
  const cleared = new Set<NodeId>();
  const path: NodeId[] = [];
  const onPath = new Set<NodeId>();
  const unvisited = [[...starts].reverse()];
  for (let pending = unvisited.at(-1); pending; pending = unvisited.at(-1)) {
    const id = pending.pop();
    if (id === undefined) {
      unvisited.pop();
      const done = path.pop();
      if (done !== undefined && onPath.delete(done)) cleared.add(done);
    } else if (onPath.has(id)) {
      return path.slice(path.indexOf(id));
    } else if (!cleared.has(id)) {
      path.push(id);
      onPath.add(id);
      unvisited.push(waitsFor(tree, id));
    }
  }
  return undefined;
}
