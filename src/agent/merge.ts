import type { Begin } from "../tree/commands.ts";
import { arriving, stampOf } from "../tree/context.ts";
import type { Tree } from "../tree/tree.ts";
import type { Node, Taken } from "../tree/types.ts";
import type { Head, Merged } from "../workspace/types.ts";
import type { Workspace } from "../workspace/workspace.ts";

const isLost = ({ state }: Node): boolean => state === "failed" || state === "cancelled";

/** Of the changes that the node has taken, those that still stand and those to undo; and the nodes with new ones. */
function sortChanges(tree: Tree, node: Node): { kept: Taken[]; lost: Taken[]; fresh: Node[] } {
  const taken = node.attempt?.files?.taken ?? [];
  const stands = ({ node: id, attempt }: Taken): boolean => {
    const source = tree.node(id);
    return source.attempts === attempt && !source.superseded && !isLost(source);
  };
  const kept = taken.filter(stands);
  const isNew = ({ id, state, attempt }: Node): boolean =>
    state === "complete" && attempt?.files?.head !== kept.findLast((each) => each.node === id)?.head;
  const fresh = arriving(tree, node)
    .filter(isNew)
    .sort((a, b) => (a.finishedAt ?? 0) - (b.finishedAt ?? 0));
  return { kept, lost: taken.filter((each) => !stands(each)), fresh };
}

export function hasNothingToMerge(tree: Tree, node: Node): boolean {
  const { lost, fresh } = sortChanges(tree, node);
  return lost.length === 0 && fresh.length === 0;
}

/** Changes flow as results do: a node takes on the files of every node whose outcome it is about to be given. */
export async function mergeArriving(tree: Tree, node: Node, workspace: Workspace): Promise<Begin["merge"]> {
  const stamp = stampOf(arriving(tree, node));
  const { start, head } = node.attempt?.files ?? {};
  const { kept, lost, fresh } = sortChanges(tree, node);
  const undone = await inTurn({ head, conflicts: [] }, lost.reverse(), (ours, each) =>
    workspace.pick(ours, { from: each.head, to: each.start }, `undoing ${tree.node(each.node).name}`),
  );
  const merged = await bringIn(tree, workspace, undone, fresh, kept);
  const added = fresh.map(({ id, attempts, attempt }): Taken => {
    const earlier = kept.findLast((each) => each.node === id);
    return { node: id, attempt: attempts, start: earlier?.head ?? attempt?.files?.start, head: attempt?.files?.head };
  });

  // What its descendants took from outside is not this node's work, and must stay if this node is undone.
  const borrowed = new Set(
    fresh.flatMap((child) => [child, ...tree.descendants(child.id)]).flatMap(({ attempt }) => attempt?.given ?? []),
  );
  const outside = [...borrowed].filter((id) => !tree.isBelow(id, node.id)).map((id) => tree.node(id));
  const base =
    node.attempt?.length === 0 ? merged : await bringIn(tree, workspace, { head: start, conflicts: [] }, outside, []);

  const { conflicts } = merged;
  return {
    arriving: stamp,
    files: { start: base.head, head: merged.head, taken: [...kept, ...added] },
    note: conflicts.length > 0 ? `Resolve these merge conflicts before you complete:\n- ${conflicts.join("\n- ")}` : "",
  };
}

async function bringIn(
  tree: Tree,
  workspace: Workspace,
  ours: Merged,
  sources: Node[],
  taken: Taken[],
): Promise<Merged> {
  // Work saved from below a lost node is taken without that node's own changes, which it was built on.
  const salvaged = new Set(sources.filter(({ id }) => tree.ancestors(id).some(isLost)));
  const whole = sources.flatMap((source) =>
    salvaged.has(source) ? [] : { head: source.attempt?.files?.head, label: source.name },
  );
  const merged = await inTurn(ours, whole.length > 0 ? [whole] : [], (head, heads) => workspace.mergeAll(head, heads));
  return inTurn(merged, [...salvaged], (head, { id, name, attempt }) => {
    const from = taken.findLast((each) => each.node === id)?.head ?? attempt?.files?.start;
    return workspace.pick(head, { from, to: attempt?.files?.head }, name);
  });
}

async function inTurn<Item>(
  first: Merged,
  items: Item[],
  apply: (head: Head, item: Item) => Promise<Merged>,
): Promise<Merged> {
  let result = first;
  for (const item of items) {
    const { head, conflicts } = await apply(result.head, item);
    result = { head, conflicts: [...result.conflicts, ...conflicts] };
  }
  return result;
}
