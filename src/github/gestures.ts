import { isReplaced, REPLACED } from "../runtime/steering.ts";
import { Deferred } from "../runtime/surface.ts";
import { isChatter } from "../text/chatter.ts";
import { ownWords } from "../text/own-words.ts";
import type { PersonCommand } from "../tree/commands.ts";
import { isFinished } from "../tree/tree.ts";
import { ROOT } from "../tree/types.ts";
import { accessOf, isAmong, namedFor, sameName } from "./access.ts";
import type { App } from "./app.ts";
import type { Repo } from "./client.ts";
import type { EventOf } from "./events.ts";
import { type Happening, historyOf } from "./history.ts";
import {
  type Found,
  findIssue,
  homeOf,
  loseSight,
  notesScope,
  personOf,
  placeOf,
  regainSight,
  rewrite,
} from "./home.ts";
import { reply } from "./replies.ts";
import * as wording from "./wording.ts";

/** How far an issue's history may trail its webhook. */
const LAG_MS = 30_000;
const LOOK_AGAIN_MS = 2_000;
/** How long before a closing a comment may be written and still be its remark. */
const REMARK_MS = 10 * 60_000;

type Gesture = Happening & { login: string };

/** A webhook only says to look. What happened, and in which order, is read from the issue's history. */
export async function onGesture(app: App, repo: Repo, event: EventOf<"gesture">): Promise<void> {
  const found = await findIssue(app.runtime, repo, event.number);
  if (!found) return;
  const history = await historyOf(repo, event.number);
  await applyHistory(app, repo, found, event.number, history);
  const now = app.runtime.clock.now();
  const isListed = history.some(({ action, at }) => action === event.action && at >= event.at - LOOK_AGAIN_MS);
  if (!isListed && now < event.at + LAG_MS) throw new Deferred(now + LOOK_AGAIN_MS);
}

export async function applyHistory(
  app: App,
  repo: Repo,
  found: Found,
  number: number,
  history: Happening[],
): Promise<void> {
  const { records } = app.runtime;
  const [scope, key] = [notesScope(found.tree.id), `history ${number}`];
  const lastEvent = (await records.get<number>(scope, key)) ?? homeOf(found.tree).lastEvent;
  for (const { login, ...happening } of history) {
    if (happening.id <= lastEvent || !login) continue;
    const gesture = { ...happening, login };
    if (found.node.id === ROOT) await onRootIssue(app, repo, found, gesture);
    else await onSubIssue(app, repo, found, number, gesture);
    await records.set(scope, key, gesture.id);
  }
}

async function onRootIssue({ runtime }: App, repo: Repo, { tree }: Found, gesture: Gesture): Promise<void> {
  const { action, login, label } = gesture;
  const home = homeOf(tree);
  if (action === "locked") return loseSight(runtime, tree.id, "The issue was locked, so Cord could not write to it.");
  if (action === "unlocked") return regainSight(runtime, tree.id);
  const stops = action === "closed" || (action === "unlabeled" && sameName(label, home.label));
  if (!stops || !isAmong(await accessOf(repo, login), home.whoMayStart)) return;
  const reason = `${login} ${action === "closed" ? "closed the issue" : "removed the label"}.`;
  await runtime.submit(tree.id, { type: "stop", node: ROOT, reason }, `github:event ${gesture.id}`);
}

async function onSubIssue(app: App, repo: Repo, found: Found, number: number, gesture: Gesture): Promise<void> {
  if (gesture.action !== "closed" && gesture.action !== "reopened") return;
  const key = `github:event ${gesture.id}`;
  const command = await commandFor(app, repo, found, number, gesture);
  const isOld = command && (await isReplaced(app.runtime, found.tree, placeOf(repo, homeOf(found.tree).issue.number)));
  const outcome = isOld
    ? ({ status: "refused", reason: REPLACED } as const)
    : command && (await app.runtime.submit(found.tree.id, command, key));
  if (outcome?.status === "refused") await reply(app, { repo, number }, key, { text: outcome.reason });
  // The sub-issue goes back to showing the task as it is.
  if (outcome?.status !== "done") await rewrite(app.runtime, found, key);
}

async function commandFor(
  { runtime }: App,
  repo: Repo,
  found: Found,
  number: number,
  { action, login, at }: Gesture,
): Promise<PersonCommand | undefined> {
  const tree = (await runtime.tree(found.tree.id)) ?? found.tree;
  const node = tree.node(found.node.id);
  if (isFinished(node) !== (action === "reopened")) return undefined;
  const hasAuthority = isAmong(await accessOf(repo, login), homeOf(tree).whoMayStart);
  if (action === "reopened") return hasAuthority ? { type: "retry", node: node.id } : undefined;

  const askedAt = node.question?.askedAt;
  const assignee = askedAt === undefined ? undefined : await namedFor(runtime, repo, tree, node);
  if (askedAt !== undefined && (hasAuthority || sameName(assignee, login))) {
    const where = { ...repo.at, issue_number: number };
    const [issue, comments] = await Promise.all([
      repo.api.rest.issues.get(where),
      repo.api.paginate(repo.api.rest.issues.listComments, { ...where, per_page: 100 }),
    ]);
    const closing = comments.findLast(({ user, created_at }) => {
      const writtenAt = Date.parse(created_at);
      const isRecent = writtenAt > Math.max(askedAt - 1000, at - REMARK_MS) && writtenAt <= at + LOOK_AGAIN_MS;
      return sameName(user?.login, login) && isRecent;
    });
    const remark = ownWords(closing?.body ?? "").withQuotes;
    const text = isChatter(remark) ? "" : remark;
    const isDone = issue.data.state_reason !== "not_planned" && (text !== "" || sameName(assignee, login));
    if (isDone)
      return { type: "answer", node: node.id, by: personOf(login), text: text || wording.DONE_WITHOUT_COMMENT };
  } else if (!hasAuthority) return undefined;
  return { type: "stop", node: node.id, reason: `${login} closed its sub-issue.` };
}
