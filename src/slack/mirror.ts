import { isDeepStrictEqual } from "node:util";
import { mirrorJob } from "../runtime/jobs.ts";
import { Gone, type Post, type Posted, reconcile } from "../runtime/mirror.ts";
import { treeScope } from "../runtime/records.ts";
import { isFinished, type Tree } from "../tree/tree.ts";
import { ROOT } from "../tree/types.ts";
import { openQuestions } from "../tree/view.ts";
import { type Content, ShutOut } from "./api.ts";
import * as blocks from "./blocks.ts";
import type { Deletion } from "./events.ts";
import {
  isWithheld,
  type Listing,
  placeName,
  placeOf,
  questionKey,
  type Ref,
  repositoryUrl,
  type Slack,
  threadAt,
} from "./places.ts";
import { messagePost } from "./posts.ts";
import { PAUSED_UNSEEN, WITHHELD } from "./wording.ts";

const STATUS_INTERVAL_MS = 3000;
/** Raised here, in the manner of Slack's own codes. */
const WITHHOLDING = "withheld";

type Records = ReadonlyMap<string, Posted<Ref>>;

/** Makes Slack show the tree as it is. */
export async function mirror(slack: Slack, treeId: string, signal: AbortSignal): Promise<number | undefined> {
  const { runtime } = slack;
  const tree = await runtime.tree(treeId);
  if (!tree) return undefined;
  const { channel } = placeOf(tree);
  const deleted = await runtime.records.all<string>(treeScope(treeId, "slack-deleted"));
  const former = await runtime.records.all<{ ref: Ref }>(treeScope(treeId, "slack-former"));
  const formerThreads = (): string[] => [...former.values()].map(({ ref }) => ref.thread);
  let posted: Records = new Map();
  let shutOut: ShutOut | undefined;

  async function guarded<Result>(write: () => Promise<Result>): Promise<Result> {
    try {
      if (tree && (await isWithheld(slack, tree))) throw new ShutOut(WITHHOLDING, runtime.clock.now());
      return await write();
    } catch (error) {
      if (error instanceof ShutOut) shutOut = error;
      throw error;
    }
  }

  /** A message's thread outlives it: replies there still reach the tree, and a late write can still land there. */
  async function keepThread(postKey: string, ref: Ref): Promise<void> {
    const [key, lookup] = [`${postKey} was ${ref.ts}`, placeName(channel, ref.thread)];
    await runtime.records.set(treeScope(treeId, "slack-former"), key, { ref }, { lookup });
    former.set(key, { ref });
  }

  function plan(records: Records): Post<Ref>[] {
    posted = records;
    if (!tree || (shutOut && shutOut.code !== WITHHOLDING)) return [];
    if (shutOut) return withheldNotice(slack, tree, records);
    return postsOf(slack, tree, records, formerThreads()).map((post) => ({
      ...post,
      // A deletion changes the content, and the update that follows finds the message gone.
      content: [post.content, deleted.get(post.key)],
      create: () => guarded(post.create),
      update: (ref) =>
        guarded(async () => post.update?.(ref)).catch(async (error: unknown) => {
          if (error instanceof Gone) await keepThread(post.key, ref);
          throw error;
        }),
      remove: (ref) => keepThread(post.key, ref).then(() => post.remove?.(ref)),
      lookup: ({ thread }) => placeName(channel, thread),
    }));
  }

  const nextAt = await reconcile(runtime, treeScope(treeId, "slack"), plan, signal);
  if (shutOut) await pauseIfUnseen(slack, tree);
  await list(slack, tree, [...posted.values(), ...former.values()], shutOut !== undefined);
  return nextAt;
}

/** Most important first: a thread to post in, questions, endings, and then the status again. */
function postsOf({ runtime, api }: Slack, tree: Tree, posted: Records, former: string[]): Post<Ref>[] {
  const { channel, start } = placeOf(tree);
  const issueUrl = repositoryUrl(runtime, tree);
  const thread = posted.get("status")?.ref?.thread;
  const formerThreads = start ? [start.status.thread, ...former] : [];
  const inParts = (key: string, parts: Content[]): Post<Ref>[] =>
    parts.flatMap((content, index) => {
      const keyOf = (at: number): string => (at === parts.length - 1 ? key : `${key} ${at}`);
      const before = posted.get(keyOf(index - 1));
      // A part waits for the one before it, so that they read in order.
      if (index > 0 && !before?.ref && !before?.rejected) return [];
      const address = { channel, thread, formerThreads, marker: `${tree.id} ${keyOf(index)}` };
      return messagePost(api, keyOf(index), address, content);
    });

  const open = openQuestions(tree);
  const questions = tree
    .history()
    .filter((node) => open.includes(node) || posted.has(questionKey(node)))
    .flatMap((node) => inParts(questionKey(node), blocks.question(tree, node, issueUrl)));
  if (!start) return questions;

  const isReply = start.status.ts !== start.status.thread;
  const address = { channel, thread: isReply ? start.status.thread : undefined, marker: start.key };
  const post = messagePost(api, "status", address, blocks.status(tree, issueUrl));
  const status: Post<Ref> = {
    ...post,
    minIntervalMs: tree.nodes().some(({ state }) => state === "active") ? STATUS_INTERVAL_MS : 0,
    // The message was posted before the tree began. A new one is needed only once that has been deleted.
    create: () =>
      post.update(start.status).then(
        () => start.status,
        (error: unknown) => (error instanceof Gone ? post.create() : Promise.reject(error)),
      ),
  };
  if (!thread) return [status];
  const endings = (tree.root.endings ?? []).flatMap((each, index) => inParts(`ending ${index}`, blocks.ending(each)));
  return [...questions, ...endings, status];
}

function withheldNotice({ api }: Slack, tree: Tree, posted: Records): Post<Ref>[] {
  const { channel, start } = placeOf(tree);
  const thread = posted.get("status")?.ref?.thread ?? start?.status.thread;
  const address = { channel, thread, marker: `${tree.id} withheld` };
  return thread ? [messagePost(api, "withheld", address, blocks.note(WITHHELD))] : [];
}

/** A tree that shows nowhere else stops spending until a person resumes it. */
export async function pauseIfUnseen({ runtime }: Slack, tree: Tree): Promise<void> {
  const showsElsewhere = Object.keys(tree.setup.surfaces).length > 1;
  if (showsElsewhere || isFinished(tree.root) || tree.root.state === "paused") return;
  await Promise.all([
    runtime.submit(tree.id, { type: "pause", node: ROOT }),
    runtime.submit(tree.id, { type: "notice", text: PAUSED_UNSEEN }),
  ]);
}

async function list({ runtime }: Slack, tree: Tree, posts: { ref?: Ref }[], stalled: boolean): Promise<void> {
  const { channel } = placeOf(tree);
  if (posts.length === 0 && !stalled) return;
  const threads = [...new Set(posts.flatMap(({ ref }) => ref?.thread ?? []))];
  const finished = isFinished(tree.root) && { finishedAt: tree.root.finishedAt ?? 0 };
  const listing: Listing = { treeId: tree.id, createdAt: tree.header.createdAt, threads, stalled, ...finished };
  const scope = treeScope(tree.id, "slack-listing");
  if (isDeepStrictEqual(await runtime.records.get(scope, channel), listing)) return;
  const jobs = [{ kind: "slack.watch", id: channel }];
  await runtime.records.set(scope, channel, listing, { lookup: placeName(channel), jobs });
}

/** Has a running tree's status, or an open question, posted again. Anything else may stay deleted. */
export async function noticeDeletion({ runtime }: Slack, { channel, thread, ts }: Deletion): Promise<void> {
  const found = await threadAt(runtime, channel, thread);
  const key = found?.posts.find((post) => post.ts === ts)?.key;
  if (!found || !key || isFinished(found.tree.root)) return;
  const { tree } = found;
  if (key !== "status" && !openQuestions(tree).some((node) => questionKey(node) === key)) return;
  await runtime.records.set(treeScope(tree.id, "slack-deleted"), key, ts, { jobs: [mirrorJob("slack", tree.id)] });
}
