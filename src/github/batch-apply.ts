import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { mirrorJob } from "../runtime/jobs.ts";
import { type Post, type Posted, Rejected, reconcile } from "../runtime/mirror.ts";
import { treeScope } from "../runtime/records.ts";
import { Deferred } from "../runtime/surface.ts";
import type { Tree } from "../tree/tree.ts";
import { takeAllowance } from "./allowance.ts";
import type { App } from "./app.ts";
import { TALLY, type Tally } from "./batch-wording.ts";
import type { Repo } from "./client.ts";
import { DEFAULT_LABEL, TASK_LABEL } from "./config.ts";
import { homeOf, notesScope } from "./home.ts";
import { commentPost, type Writer } from "./posts.ts";
import { type Issue, issueIn, labelsOf, SPARINGLY } from "./reach.ts";
import { safeMarkdown } from "./safe-markdown.ts";
import { readConfig } from "./setup.ts";

export const CHOSEN = "chosen";

/** What a batch can change of an issue, and a hash of the rest. Its own writes move `updated_at`, so that is no use. */
interface Snapshot {
  labels: string[];
  state: string;
  comments: number;
  rest: string;
}

export interface Change {
  number: number;
  title: string;
  before: Snapshot;
  add: string[];
  remove: string[];
  comment?: string;
  close?: "completed" | "not_planned" | "duplicate";
}

export interface Batch {
  changes: Change[];
  /** The last call to propose it. */
  callId: string;
  proposedAt: number;
  question: string;
}

type Ref = { id: number };
type Step = Post<Ref> & { done: string };

export function batchScope(treeId: string): string {
  return treeScope(treeId, "github-batch");
}

function writesScope(treeId: string): string {
  return treeScope(treeId, "github-batch-writes");
}

function sortedLabels(names: string[]): string[] {
  return names.map((name) => name.toLowerCase()).sort();
}

export function snapshotOf(issue: Issue): Snapshot {
  const { title, body, locked, assignees, milestone, state, comments } = issue;
  const rest = JSON.stringify([title, body, locked, assignees?.map(({ id }) => id), milestone?.id]);
  const labels = sortedLabels(labelsOf(issue));
  return { labels, state, comments, rest: createHash("sha256").update(rest).digest("base64") };
}

/** Tells the labels that mean something to Cord, now or when the tree started, however they are spelt. */
export async function startLabels(app: App, repo: Repo, tree: Tree): Promise<(label: string) => boolean> {
  const plain = (label: string): string =>
    label
      .normalize("NFKD")
      .replace(/[\s\p{M}]/gu, "")
      .toLowerCase();
  const own = [DEFAULT_LABEL, TASK_LABEL, homeOf(tree).label, (await readConfig(app, repo)).config.label].map(plain);
  return (label) => own.includes(plain(label));
}

/** One issue's writes, in order. Each first checks that the issue is as the ones before it left it. */
function stepsOf(writer: Writer, change: Change, proposedAt: number): Step[] {
  const { app, repo } = writer;
  const { number, add, remove, close } = change;
  const { issues } = repo.api.rest;
  const where = { ...repo.at, issue_number: number, ...SPARINGLY };
  const comment = change.comment ? commentOn(writer, number, safeMarkdown(change.comment)) : undefined;
  const steps: Step[] = [];
  let expected = change.before;

  async function isAs(snapshot: Snapshot): Promise<boolean> {
    const issue = await issueIn(repo, number);
    if (!issue) throw new Rejected("It was moved or deleted.");
    const now = snapshotOf(issue);
    // A comment that was slow to land may be there twice for a while.
    if (now.comments > snapshot.comments && comment) {
      now.comments += snapshot.comments - change.before.comments - ((await comment.find?.(proposedAt))?.length ?? 0);
    }
    return isDeepStrictEqual(now, snapshot);
  }

  function step(done: string, effect: Partial<Snapshot>, write: () => Promise<unknown>, post?: Post<Ref>): void {
    const [before, after] = [expected, { ...expected, ...effect }];
    expected = after;
    steps.push({
      key: `${number}:${steps.length}`,
      content: null,
      find: async () => ((await isAs(after)) ? [{ id: number }] : []),
      ...post,
      done,
      async create() {
        if (!(await isAs(before))) throw new Rejected("It changed after the batch was proposed.");
        const written = await write();
        return post ? (written as Ref) : { id: number };
      },
    });
  }

  /** The client counts only creations, but hundreds of edits at once would meet GitHub's limits too. */
  async function counted(write: () => Promise<unknown>): Promise<unknown> {
    const shortage = await takeAllowance(app.runtime, repo.installation, "optional");
    if (shortage) throw new Deferred(shortage.until);
    return write();
  }

  if (comment) step("commented", { comments: expected.comments + 1 }, comment.create, comment);
  if (add.length > 0) {
    const labels = sortedLabels([...expected.labels, ...add]);
    step("added labels", { labels }, () => issues.addLabels({ ...where, labels: add }));
  }
  for (const name of remove) {
    const labels = expected.labels.filter((label) => label !== name.toLowerCase());
    step(`removed ${name}`, { labels }, () => counted(() => issues.removeLabel({ ...where, name })));
  }
  if (close) {
    const closed = { ...where, state: "closed", state_reason: close } as const;
    step("closed", { state: "closed" }, () => counted(() => issues.update(closed)));
  }
  return steps;
}

/** Posted once and then left alone, even if someone deletes it. */
function commentOn(writer: Writer, number: number, body: string): Post<Ref> {
  const { key, create, find, remove } = commentPost(writer, number, `batch:${number}`, body, "optional");
  return { key, content: null, create, find, remove };
}

/** Carries on from wherever the batch has got to. Throws `Deferred` when it must wait. */
export async function applyBatch(app: App, repo: Repo, tree: Tree, batch: Batch, signal: AbortSignal): Promise<Tally> {
  const { runtime } = app;
  const writer = { app, repo, owner: tree.id };
  const saved = await runtime.records.get<Tally>(notesScope(tree.id), TALLY);
  const { applied = [], skipped = [] } = saved ?? {};
  const isStartLabel = await startLabels(app, repo, tree);
  let steps: Step[] | undefined;

  /** One write at a time, so that a wait holds up all the rest. */
  function plan(posted: ReadonlyMap<string, Posted<Ref>>): Post<Ref>[] {
    for (const change of batch.changes.slice(applied.length + skipped.length)) {
      const { number } = change;
      steps ??= stepsOf(writer, change, batch.proposedAt);
      const next = steps.find(({ key }) => !posted.get(key)?.ref);
      const isReserved = [...change.add, ...change.remove].some(isStartLabel);
      const reason = next && (isReserved ? "One of its labels now starts Cord." : posted.get(next.key)?.rejected);
      if (next && !reason) return [next];
      if (next && reason)
        skipped.push({ number, reason, done: steps.slice(0, steps.indexOf(next)).map(({ done }) => done) });
      else applied.push(number);
      steps = undefined;
    }
    return [];
  }

  const waitsUntil = await reconcile(runtime, writesScope(tree.id), plan, signal);
  const tally: Tally = {
    total: batch.changes.length,
    applied,
    skipped,
    waitsUntil,
    replyId: tree.root.attempt?.replyId,
  };
  // After every pass, since a batch that is stopped has no last one. It touches only comments that the batch is done with.
  const tidying = { kind: "github.batch", id: tree.id };
  await runtime.records.set(notesScope(tree.id), TALLY, tally, {
    jobs: [mirrorJob("github", tree.id), tidying],
  });
  if (waitsUntil !== undefined) throw new Deferred(waitsUntil);
  return tally;
}

/** A comment whose outcome was unknown can land after it has been sent again, and after its batch has ended. */
export async function removeLateCopies(app: App, treeId: string, signal: AbortSignal): Promise<number | undefined> {
  const tree = await app.runtime.tree(treeId);
  if (!tree) return undefined;
  const writer = { app, repo: await app.currentRepo(homeOf(tree).repo, signal), owner: treeId };
  const plan = (posted: ReadonlyMap<string, Posted<Ref>>): Post<Ref>[] =>
    [...posted].flatMap(([key, { ref, recheckAt }]) =>
      ref && recheckAt && key.startsWith("batch:") ? commentOn(writer, Number(key.split(":")[1]), "") : [],
    );
  return reconcile(app.runtime, writesScope(treeId), plan, signal);
}
