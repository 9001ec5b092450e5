import type { Posted } from "../runtime/mirror.ts";
import { isFinished, type Tree } from "../tree/tree.ts";
import { type Node, type NodeId, ROOT } from "../tree/types.ts";
import { namedFor } from "./access.ts";
import type { App } from "./app.ts";
import { type Repo, Unreachable } from "./client.ts";
import { type Home, homeOf, type IssueRef, postsScope } from "./home.ts";
import type { Writer } from "./posts.ts";

/** A comment, or an issue. */
export type Ref = { id: number; number?: number };
export type Records = ReadonlyMap<string, Posted<Ref>>;

/** A tree, with what is known of it on GitHub. */
export interface View extends Writer {
  tree: Tree;
  home: Home;
  posted: Records;
  /** The nodes that have a sub-issue, or are about to get one. The others are checklist items only. */
  tasks: Set<NodeId>;
  /** Who an agent named for a question or a task, where that person may be asked. */
  named: Map<NodeId, string | undefined>;
}

export function taskKey(id: NodeId): string {
  return `task:${id}`;
}

export function issueOf({ home, posted }: Pick<View, "home" | "posted">, id: NodeId): IssueRef | undefined {
  const record = posted.get(taskKey(id));
  return id === ROOT ? home.issue : record?.rejected ? undefined : (record?.ref as IssueRef | undefined);
}

export async function loadView(app: App, repo: Repo, tree: Tree, known?: Records): Promise<View> {
  const posted = known ?? (await app.runtime.records.all<Posted<Ref>>(postsScope(tree.id)));
  const home = homeOf(tree);
  const named: View["named"] = new Map();
  for (const node of tree.history()) {
    if (!node.question?.to) continue;
    const login = await namedFor(app.runtime, repo, tree, node).catch((error) => {
      if (!(error instanceof Unreachable)) throw error;
    });
    named.set(node.id, login ?? undefined);
  }

  const tasks = new Set<NodeId>();
  const isTried = ({ id }: Node): boolean => posted.has(taskKey(id)) && !posted.get(taskKey(id))?.rejected;
  for (const node of tree.history()) if (isTried(node)) tasks.add(node.id);
  for (const node of tree.nodes()) {
    const { id, kind, parent = ROOT } = node;
    if ((kind !== "spawn" && kind !== "fork") || posted.has(taskKey(id)) || tasks.size >= home.maxSubIssues) continue;
    const isWorthOne = !(isFinished(node) && node.startedAt === undefined) && (!node.question || named.get(id));
    if (isWorthOne && (parent === ROOT || tasks.has(parent))) tasks.add(id);
  }
  return { app, repo, owner: tree.id, tree, home, posted, tasks, named };
}
