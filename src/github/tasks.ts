import { type Post, Rejected } from "../runtime/mirror.ts";
import { isFinished } from "../tree/tree.ts";
import { type Node, ROOT } from "../tree/types.ts";
import { HourSpent, unlessMissing } from "./client.ts";
import { TASK_LABEL } from "./config.ts";
import { isPerson } from "./events.ts";
import type { IssueRef } from "./home.ts";
import { commentPost, issuePost, marked } from "./posts.ts";
import { issueOf, type Ref, taskKey, type View } from "./view.ts";
import * as wording from "./wording.ts";

const OPTIONAL = { priority: "optional" };

/** Each task's sub-issue, which holds its result once closed, and the comments that a long result runs on into. */
export function subIssues(view: View): Post<Ref>[] {
  return [...view.tasks].flatMap((id) => {
    const node = view.tree.node(id);
    const [issue, parent] = [issueOf(view, id), issueOf(view, node.parent ?? ROOT)];
    if (!issue && !parent) return [];
    const rest = issue ? wording.outcomeParts(node).slice(1) : [];
    const comments = wording
      .padded(rest, (part) => view.posted.has(`result:${id}:${part}`))
      .map((body, part) => commentPost(view, issue?.number ?? 0, `result:${id}:${part}`, body));
    return [subIssue(view, node, issue, parent), ...comments];
  });
}

function subIssue(view: View, node: Node, issue?: IssueRef, parent?: IssueRef): Post<Ref> {
  const { api, at } = view.repo;
  const key = taskKey(node.id);
  const assignee = node.question?.askedAt === undefined ? undefined : view.named.get(node.id);
  // An issue is always created open.
  const isClosed = issue !== undefined && (isFinished(node) || node.superseded === true);
  const shown = {
    title: wording.taskTitle(node),
    body: wording.taskBody(node, view.home.issue.number, isClosed),
    ...(assignee && { assignees: [assignee] }),
  };
  const state = isClosed
    ? ({ state: "closed", state_reason: node.state === "complete" ? "completed" : "not_planned" } as const)
    : ({ state: "open" } as const);
  const post = issuePost(view, key, { ...shown, labels: [TASK_LABEL], parentId: parent?.id }, "optional");
  return {
    ...post,
    content: [shown, state],
    async create() {
      if (!(await hasSubIssues(view))) throw new Rejected("This server has no sub-issues.");
      return post.create().catch((error) => {
        throw error instanceof HourSpent ? new Rejected("The hour's allowance is low.") : error;
      });
    },
    async update({ number }: IssueRef) {
      const where = { ...at, issue_number: number };
      const { data } = await api.rest.issues.update({
        ...where,
        ...shown,
        ...state,
        body: marked(view, key, shown.body),
      });
      // A task can be redone before its sub-issue is reopened, and GitHub changes the reason only with the state.
      if (!isClosed || data.state_reason === state.state_reason || isPerson(data.closed_by ?? null)) return;
      await api.rest.issues.update({ ...where, state: "open" });
      await api.rest.issues.update({ ...where, ...state });
    },
  };
}

/** A server without them would ignore the parent and leave a stray issue. */
async function hasSubIssues({ repo: { api, at }, home, posted }: View): Promise<boolean> {
  if ([...posted].some(([key, { ref }]) => key.startsWith("task:") && ref)) return true;
  return !!(await unlessMissing(
    api.rest.issues.listSubIssues({ ...at, issue_number: home.issue.number, per_page: 1 }),
  ));
}

/** Adding a link twice is refused, which does no harm. */
export function blockedByLinks(view: View): Post<Ref>[] {
  const { api, at } = view.repo;
  return [...view.tasks].flatMap((id) =>
    view.tree.node(id).blockedBy.flatMap((blockerId) => {
      const [issue, blocker] = [issueOf(view, id), issueOf(view, blockerId)];
      if (!issue || !blocker) return [];
      const link = { ...at, issue_number: issue.number, issue_id: blocker.id, request: OPTIONAL };
      const create = (): Promise<Ref> => api.rest.issues.addBlockedByDependency(link).then(() => blocker);
      return { key: `link:${id}:${blockerId}`, content: null, create };
    }),
  );
}
