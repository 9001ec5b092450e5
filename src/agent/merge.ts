import type { Begin } from "../tree/commands.ts";
import { arriving, stampOf } from "../tree/context.ts";
import type { Tree } from "../tree/tree.ts";
import type { Node } from "../tree/types.ts";
import type { Merged } from "../workspace/types.ts";
import type { Workspace } from "../workspace/workspace.ts";

/** Changes flow as results do: a node takes on the files of every node whose outcome it is about to be given. */
export async function mergeArriving(
  tree: Tree,
  node: Node,
  workspaceOf: (tree: Tree) => Workspace,
): Promise<Begin["merge"]> {
  if (!tree.header.repository || !tree.setup.changeCode) return undefined;
  const workspace = workspaceOf(tree);
  const nodes = arriving(tree, node);
  const stamp = stampOf(nodes);
  const before = node.attempt?.files;
  const merged = { ...before?.merged };
  const conflicts: string[] = [];
  let head = before?.head;
  const take = (result: Merged): void => {
    head = result.head;
    conflicts.push(...result.conflicts);
  };

  for (const [id, taken] of Object.entries(merged)) {
    const source = tree.node(Number(id));
    const lost = source.state === "failed" || source.state === "cancelled";
    if (source.attempts === taken.attempt && !source.superseded && !lost) continue;
    take(await workspace.pick(head, { from: taken.head, to: taken.start }, `undoing ${source.name}`));
    delete merged[source.id];
  }

  const fresh = nodes.filter(
    ({ id, state, attempt }) => state === "complete" && attempt?.files?.head !== merged[id]?.head,
  );
  // Work saved from below a lost child is taken without that child's own changes, which it was built on.
  const salvaged = fresh.filter(({ id, parent }) => parent !== node.id && tree.isBelow(id, node.id));
  const whole = fresh.filter((source) => !salvaged.includes(source));
  if (whole.length > 0)
    take(
      await workspace.mergeAll(
        head,
        whole.map(({ name, attempt }) => ({ head: attempt?.files?.head, label: name })),
      ),
    );
  for (const { id, name, attempt } of salvaged) {
    take(
      await workspace.pick(head, { from: merged[id]?.head ?? attempt?.files?.start, to: attempt?.files?.head }, name),
    );
  }
  for (const { id, attempts, attempt } of fresh)
    merged[id] = { attempt: attempts, start: attempt?.files?.start, head: attempt?.files?.head };

  const start = node.attempt?.length === 0 ? head : before?.start;
  const note =
    conflicts.length > 0 ? `Resolve these merge conflicts before you complete:\n- ${conflicts.join("\n- ")}` : "";
  return { arriving: stamp, files: { start, head, merged }, note };
}
