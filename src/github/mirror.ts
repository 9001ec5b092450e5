import { earliest } from "../runtime/clock.ts";
import { type Post, reconcile } from "../runtime/mirror.ts";
import { Deferred } from "../runtime/surface.ts";
import { isFinished } from "../tree/tree.ts";
import type { Node, Person } from "../tree/types.ts";
import { openQuestions } from "../tree/view.ts";
import type { Priority } from "./allowance.ts";
import type { App } from "./app.ts";
import { batchReport } from "./batch-wording.ts";
import { Unreachable } from "./client.ts";
import { type Progress, progressOf } from "./deliveries.ts";
import { homeOf, loseSight, notesScope, personOf, postsScope } from "./home.ts";
import { openedIssue } from "./host.ts";
import { commentPost, questionKey } from "./posts.ts";
import { changeComments, changePosts } from "./pull-request.ts";
import { outcome } from "./pull-wording.ts";
import { statusComment } from "./status.ts";
import { blockedByLinks, subIssues } from "./tasks.ts";
import { issueOf, loadView, type Records, type Ref, type View } from "./view.ts";
import * as wording from "./wording.ts";

export const REMIND_AFTER_MS = 24 * 3_600_000;
const PROGRESS_INTERVAL_MS = 10_000;

/** Everything that a tree shows on GitHub, most important first. */
function postsOf(view: View, changes: Progress, notes: Map<string, unknown>): Post<Ref>[] {
  const isPosted = view.posted.get("status")?.ref !== undefined;
  const status = progress(view, rootComment(view, "status", statusComment(view), isPosted ? "optional" : "normal"));
  return [
    ...(isPosted ? [] : [status]),
    ...questions(view),
    ...checklistResults(view),
    ...batchReport(view, notes),
    // Before the answer, so that it can link to the pull request. Each reads back only the refs that it made.
    ...(changePosts(view, changes) as Post<Ref>[]),
    ...endings(view, changes),
    ...(changeComments(view, changes) as Post<Ref>[]),
    ...reminders(view),
    ...subIssues(view),
    ...blockedByLinks(view),
    // Last, so that one edit covers all of the above.
    ...(isPosted ? [status] : []),
    ...(view.posted.has("issue")
      ? [openedIssue(view, view.tree.root.goal, view.tree.setup.starter, view.home.label)]
      : []),
  ];
}

export async function mirror(app: App, treeId: string, signal: AbortSignal): Promise<number | undefined> {
  const { runtime } = app;
  const first = await runtime.tree(treeId);
  if (!first) return undefined;
  const repo = await app.currentRepo(homeOf(first).repo, signal);
  let remindAt: number | undefined;

  async function plan(posted: Records): Promise<Post<Ref>[]> {
    const [tree, notes] = await Promise.all([runtime.tree(treeId), runtime.records.all(notesScope(treeId))]);
    remindAt = undefined;
    if (!tree || notes.has("unreachable")) return [];
    const now = runtime.clock.now();
    remindAt = earliest(
      ...openQuestions(tree)
        .map(reminderTime)
        .filter((at) => at > now),
    );
    return postsOf(await loadView(app, repo, tree, posted), await progressOf(app, tree, posted), notes).map((post) => {
      const cause = notes.get(`rewrite ${post.key}`);
      return cause ? { ...post, content: [post.content, cause] } : post;
    });
  }
  const nextAt = await reconcile(runtime, postsScope(treeId), plan, signal);
  return earliest(nextAt, remindAt);
}

/** When the root issue cannot be written to, nobody can see the tree. */
function rootComment(view: View, key: string, body: string, priority: Priority): Post<Ref> {
  const { runtime } = view.app;
  const post = commentPost(view, view.home.issue.number, key, body, priority);
  async function lost(error: unknown): Promise<never> {
    if (!(error instanceof Unreachable)) throw error;
    await loseSight(runtime, view.tree.id, `Cord could not write to the issue. GitHub said: ${error.message}`);
    throw new Deferred(runtime.clock.now());
  }
  return { ...post, create: () => post.create().catch(lost), update: async (ref) => post.update?.(ref).catch(lost) };
}

/** While agents work, edits are spaced out. Once they rest, the last one is made at once. */
function progress({ tree }: View, post: Post<Ref>): Post<Ref> {
  const isBusy = tree.nodes().some(({ state }) => state === "active");
  return { ...post, minIntervalMs: isBusy ? PROGRESS_INTERVAL_MS : 0 };
}

/** Comments that are read in order, so each waits for the one before. */
function inOrder({ posted }: View, posts: Post<Ref>[]): Post<Ref>[] {
  const missing = posts.findIndex(({ key }) => !posted.get(key)?.ref && !posted.get(key)?.rejected);
  return missing < 0 ? posts : posts.slice(0, missing + 1);
}

function personAsked({ tree, named }: View, node: Node): Person {
  const login = named.get(node.id);
  return login ? personOf(login) : tree.setup.starter;
}

function questions(view: View): Post<Ref>[] {
  const { tree, posted, tasks } = view;
  const asked = tree.history().filter((node) => {
    if (node.question?.askedAt === undefined || tasks.has(node.id)) return false;
    return !isFinished(node) || node.question.answeredBy === "default" || posted.has(questionKey(node));
  });
  const current = asked.flatMap((node) => {
    const key = questionKey(node);
    const bodies = wording.question(node, personAsked(view, node));
    const keyOf = (part: number): string => (part === bodies.length - 1 ? key : `preface:${key}:${part}`);
    return inOrder(
      view,
      bodies.map((body, part) => rootComment(view, keyOf(part), body, "urgent")),
    );
  });
  const keys = new Set(asked.map(questionKey));
  const withdrawn = [...posted].flatMap(([key, { ref }]) => {
    if (!ref || !key.startsWith("question:") || keys.has(key)) return [];
    return rootComment(view, key, wording.withdrawn(tree.node(Number(key.split(":")[1]))), "normal");
  });
  return [...current, ...withdrawn];
}

function reminderTime({ question }: Node): number {
  return (question?.askedAt ?? Infinity) + REMIND_AFTER_MS;
}

function reminders(view: View): Post<Ref>[] {
  const now = view.app.runtime.clock.now();
  return view.tree.questions().flatMap((node) => {
    const key = `reminder:${questionKey(node)}`;
    if (!view.posted.has(key) && (node.state !== "waiting" || reminderTime(node) > now)) return [];
    return rootComment(
      view,
      key,
      wording.reminder(node, personAsked(view, node), issueOf(view, node.id)?.number),
      "normal",
    );
  });
}

function endings(view: View, changes: Progress): Post<Ref>[] {
  const all = view.tree.root.endings ?? [];
  return all.flatMap((ending, index) => {
    if (ending.outdated && !view.posted.has(`ending:${index}:0`)) return [];
    const bodies = wording.ending(ending, all[index - 1], outcome(view, changes, index));
    return inOrder(
      view,
      bodies.map((body, part) => rootComment(view, `ending:${index}:${part}`, body, "urgent")),
    );
  });
}

/** The results of tasks with no sub-issue, gathered into as few comments as they fit in. */
function checklistResults(view: View): Post<Ref>[] {
  const done = view.tree
    .nodes()
    .filter(
      ({ id, kind, state }) => (kind === "spawn" || kind === "fork") && state === "complete" && !view.tasks.has(id),
    )
    .sort((a, b) => (a.finishedAt ?? 0) - (b.finishedAt ?? 0));
  const bodies = wording.padded(wording.results(done), (part) => view.posted.has(`results:${part}`));
  return inOrder(
    view,
    bodies.map((body, part) => progress(view, rootComment(view, `results:${part}`, body, "normal"))),
  );
}
