import { picksOption } from "../runtime/answering.ts";
import { mirrorJob } from "../runtime/jobs.ts";
import type { Posted } from "../runtime/mirror.ts";
import type { Speaker } from "../runtime/speaker.ts";
import { isReplaced, respond } from "../runtime/steering.ts";
import { cleanIncoming, cleanPlain } from "../text/clean.ts";
import { type Command, parseCommand } from "../text/command.ts";
import { ownWords } from "../text/own-words.ts";
import type { Tree } from "../tree/tree.ts";
import { ROOT } from "../tree/types.ts";
import { cut } from "../tree/view.ts";
import { accessOf, isAmong } from "./access.ts";
import { type App, savedRef } from "./app.ts";
import type { Repo } from "./client.ts";
import { approvalKey, branchLookup, branchOf, lastPushed, progressOf, wordsFromElsewhere } from "./deliveries.ts";
import { type EventOf, isPerson } from "./events.ts";
import { findIssue, findPost, homeOf, notesScope, personOf, postsScope, regainSight } from "./home.ts";
import * as wording from "./pull-wording.ts";
import { isOpen, tipOf } from "./push.ts";
import { reply } from "./replies.ts";
import type { Ref } from "./view.ts";

const MAX_REVIEW_CHARS = 40_000;

/**
 * Moves a follow-up onto the branch as it stands, if others have changed it. Work that has yet to be pushed stays
 * where it is, since moving would drop it, and meets their commits when it lands.
 */
export async function onBranch(app: App, repo: Repo, tree: Tree): Promise<Pick<Speaker, "commit" | "attachedText">> {
  if (tree.root.state !== "complete") return {};
  const { deliveries } = await progressOf(app, tree);
  const last = deliveries.findLast(({ index }) => index + 1 === tree.root.endings?.length);
  if (!deliveries.some(({ landing }) => landing) || (last && !last.landing)) return {};
  const base = tree.header.repository?.commit;
  const tip = await tipOf(repo, branchOf(tree));
  if (!tip || tip === (lastPushed(deliveries, base)?.commit ?? base)) return {};
  if (last?.state !== "conflict" || !last.commit) return { commit: tip, attachedText: wording.MOVED };
  const { files = [] } = (await repo.api.rest.repos.getCommit({ ...repo.at, ref: last.commit })).data;
  const diff = files.map(({ filename, status, patch = "" }) => `${filename} (${status})\n${patch}`).join("\n\n");
  return { commit: tip, attachedText: `${wording.MOVED}\n\n${wording.unpushed(diff)}` };
}

export function isApproval(tree: Tree, command: Command | undefined): boolean {
  const words = (command?.kind === "guidance" && command.own) || "";
  if (wordsFromElsewhere(tree) === 0 || !/^approved?[.!]?$/i.test(words)) return false;
  // Until the tree has had changes to push, the word can only be meant for an open question.
  return tree.root.endings?.some(({ head }) => head) || !picksOption(tree, words);
}

/** An approval covers the changes that were listed before it was written, and no later ones. */
export async function onApproval(app: App, repo: Repo, tree: Tree, event: EventOf<"comment">): Promise<void> {
  const { records } = app.runtime;
  const key = `github:comment ${event.id}`;
  const access = await accessOf(repo, event.login);
  if (!isAmong(access, "write")) {
    if (isAmong(access, homeOf(tree).whoMayStart)) await reply(app, event, key, { text: wording.NEEDS_WRITE });
    return;
  }
  const waiting = (await progressOf(app, tree)).deliveries.find(({ state }) => state === "unapproved");
  if (!waiting) return reply(app, event, key, { text: wording.NOTHING_TO_APPROVE });
  const asked = await records.get<Posted<Ref>>(postsScope(tree.id), approvalKey(waiting.index));
  if (!asked || (asked.ref ? event.id < asked.ref.id : event.at < asked.firstTriedAt - 1000)) {
    return reply(app, event, key, { text: wording.APPROVED_TOO_EARLY });
  }
  await reply(app, event, key, { thumbsUp: event.id });
  const jobs = [mirrorJob("github", tree.id)];
  await records.set(notesScope(tree.id), approvalKey(waiting.index), event.login, { jobs });
}

/** Whether a request was made on a pull request that is no longer open, which the person is then told. */
export async function isTooLate(
  app: App,
  repo: Repo,
  tree: Tree,
  event: EventOf<"comment" | "review">,
  key: string,
): Promise<boolean> {
  if (await isOpen(repo, event.number)) return false;
  await reply(app, event, key, { text: wording.closedPull(homeOf(tree).issue.number) });
  return true;
}

/** A review that requests changes counts in full. Of any other, only what follows `/cord` does. */
export async function onReview(app: App, repo: Repo, event: EventOf<"review">): Promise<void> {
  const { tree } = (await findIssue(app.runtime, repo, event.number)) ?? {};
  if (!tree || !isAmong(await accessOf(repo, event.login), homeOf(tree).whoMayStart)) return;
  const query = { ...repo.at, pull_number: event.number, review_id: event.id, per_page: 100 };
  const inline = await repo.api.paginate(repo.api.rest.pulls.listCommentsForReview, query);
  const remarks = [
    { place: "", body: event.body },
    ...inline.map(({ path, line, diff_hunk: hunk, body }) => ({
      place: `On ${cleanPlain(path)}${line ? `, line ${line}` : ""}${hunk ? `, at ${JSON.stringify(hunk.split("\n").at(-1))}` : ""}:\n`,
      body,
    })),
  ].flatMap(({ place, body }) => {
    const { words, withQuotes } = ownWords(body);
    const command = parseCommand(words, withQuotes);
    const text = event.requestsChanges ? cleanIncoming(body).trim() : command?.kind === "guidance" && command.text;
    return text ? place + text : [];
  });
  const key = `github:review ${event.id}`;
  if (remarks.length === 0 || (await isTooLate(app, repo, tree, event, key))) return;
  await regainSight(app.runtime, tree.id);

  const text = cut(["A review of your pull request asks for changes.", ...remarks].join("\n\n"), MAX_REVIEW_CHARS);
  const speaker = { tree, node: tree.root, by: personOf(event.login), key, hasAuthority: true, isAsked: () => false };
  const response = await respond(
    app.runtime,
    { ...speaker, ...(await onBranch(app, repo, tree)) },
    { command: { kind: "guidance", text } },
  );
  if ("text" in response) await reply(app, event, key, { text: response.text });
}

/** Wakes a finished tree, once in its life, if it has money left and the run was of the branch as it stands. */
export async function onFailedRun(app: App, repo: Repo, event: EventOf<"run-failed">): Promise<void> {
  const { runtime } = app;
  const { tree } = (await findPost(runtime, branchLookup(repo, event.branch))) ?? {};
  if (tree?.root.state !== "complete" || (await isReplaced(runtime, tree))) return;
  // Its mirror is resting, so it would spend and push nothing.
  if (await runtime.records.get(notesScope(tree.id), "unreachable")) return;
  const { budgetMicros, spentMicros, wrapUpMicros } = tree.header;
  const { number } = (await progressOf(app, tree)).pull?.ref ?? {};
  if (spentMicros + wrapUpMicros >= budgetMicros || (await tipOf(repo, event.branch)) !== event.commit) return;
  if (number !== undefined && !(await isOpen(repo, number))) return;

  const { commit, attachedText } = await onBranch(app, repo, tree);
  const text = [wording.failedRun(cleanPlain(event.name), event.id), attachedText].filter(Boolean).join("\n\n");
  const key = `${tree.id} failed run`;
  await reply(app, { repo, number: number ?? homeOf(tree).issue.number }, key, { text: wording.FIXING_CI });
  await runtime.submit(tree.id, { type: "guide", node: ROOT, by: personOf("CI"), text, commit }, key);
}

/** For catching up: the reviews since then of Cord's open pull requests. */
export async function reviewsSince(app: App, repo: Repo, since: number): Promise<EventOf<"review">[]> {
  const { api, at } = repo;
  const query = { ...at, creator: await app.botLogin(), since: new Date(since).toISOString().replace(".000", "") };
  const events: EventOf<"review">[] = [];
  for (const { number, pull_request } of await api.paginate(api.rest.issues.listForRepo, { ...query, per_page: 100 })) {
    if (!pull_request) continue;
    const reviews = await api.paginate(api.rest.pulls.listReviews, { ...at, pull_number: number, per_page: 100 });
    for (const { id, user, body, state, submitted_at } of reviews) {
      const review = { id, body, at: Date.parse(submitted_at ?? ""), requestsChanges: state === "CHANGES_REQUESTED" };
      if (!isPerson(user) || !(review.at >= since)) continue;
      events.push({ kind: "review", repo: savedRef(repo), number, login: user.login, ...review });
    }
  }
  return events;
}
