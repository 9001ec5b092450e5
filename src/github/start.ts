import { cleanIncoming, cleanPlain } from "../text/clean.ts";
import { isFinished } from "../tree/tree.ts";
import { ROOT } from "../tree/types.ts";
import { cut } from "../tree/view.ts";
import { type Access, accessOf, isAmong, sameName } from "./access.ts";
import { type App, savedRef } from "./app.ts";
import { readAttachments, type Written } from "./attachments.ts";
import type { Repo } from "./client.ts";
import { DEFAULT_LABEL, type ReadConfig } from "./config.ts";
import { type EventOf, isPerson } from "./events.ts";
import { applyHistory } from "./gestures.ts";
import { type Happening, historyOf, lastEditOf } from "./history.ts";
import { findIssue, type Home, homeOf, personOf, placeOf } from "./home.ts";
import { reply } from "./replies.ts";
import { prepare, readConfig, readSnapshot, rulesOf, type Snapshot, withFollowers } from "./setup.ts";
import * as wording from "./wording.ts";

const MAX_CONTEXT_CHARS = 30_000;
const MAX_COMMENTERS = 15;
const LABELLINGS = "github/labellings";

type Request = EventOf<"labeled" | "comment">;
type Issues = Repo["api"]["rest"]["issues"];

interface Facts extends ReadConfig {
  access: Access;
  snapshot: Snapshot;
  history: Happening[];
  issue: Awaited<ReturnType<Issues["get"]>>["data"];
  comments: Awaited<ReturnType<Issues["listComments"]>>["data"];
}

/** Everything that starting needs, in one round trip. */
async function gather(repo: Repo, event: Request, config: Promise<ReadConfig> | ReadConfig): Promise<Facts> {
  const where = { ...repo.at, issue_number: event.number };
  const [read, access, snapshot, history, issue, comments] = await Promise.all([
    config,
    accessOf(repo, event.login),
    readSnapshot(repo),
    historyOf(repo, event.number),
    repo.api.rest.issues.get(where),
    repo.api.rest.issues.listComments({ ...where, per_page: 100 }),
  ]);
  return { ...read, access, snapshot, history, issue: issue.data, comments: comments.data };
}

/** However many events tell of it, and however late, a labelling is known by the removals that came before it. */
function labellingKey({ repo, number }: Request, label: string, history: Happening[]): string {
  const removals = history.filter((each) => each.action === "unlabeled" && sameName(each.label, label));
  return `${placeOf(repo, number)} ${label.toLowerCase()} ${removals.length}`;
}

export async function startFromLabel(app: App, repo: Repo, event: EventOf<"labeled">): Promise<void> {
  const { runtime } = app;
  const has = (label: string): boolean => event.labels.some((name) => sameName(name, label));
  const isHandled = (key: string): Promise<unknown> => runtime.records.get(LABELLINGS, key);
  const found = await findIssue(runtime, repo, event.number);
  if (found && has(homeOf(found.tree).label)) {
    const history = await historyOf(repo, event.number);
    if (await isHandled(labellingKey(event, homeOf(found.tree).label, history))) return;
    // The label's removal may not have been heard of yet.
    await applyHistory(app, repo, found, event.number, history);
  }

  const reading = readConfig(app, repo);
  // Most other labels are not for Cord, so they cost one request.
  if (!has(DEFAULT_LABEL) && !has((await reading).config.label)) return;
  const facts = await gather(repo, event, reading);
  const key = labellingKey(event, facts.config.label, facts.history);
  if (!has(facts.config.label) || !labelStands(event, facts) || (await isHandled(key))) return;
  const current = found && (await runtime.tree(found.tree.id));
  if (!current || (found.node.id === ROOT && isFinished(current.root))) await start(app, repo, event, facts, key);
  await runtime.records.set(LABELLINGS, key, true);
}

/** Whether the issue is open and still has the label from this person, who may start a tree. */
function labelStands({ login }: Request, { issue, history, config, access }: Facts): boolean {
  const last = history.findLast(({ label }) => sameName(label, config.label));
  return (
    issue.state === "open" &&
    issue.labels.some((label) => sameName(typeof label === "string" ? label : label.name, config.label)) &&
    (last?.action !== "labeled" || sameName(last.login, login)) &&
    isAmong(access, config.who_may_start)
  );
}

export async function startFromComment(
  app: App,
  repo: Repo,
  event: EventOf<"comment">,
  config: ReadConfig,
  request: string,
): Promise<void> {
  await start(app, repo, event, await gather(repo, event, config), `github:comment ${event.id}`, request);
}

async function start(app: App, repo: Repo, event: Request, facts: Facts, key: string, request?: string): Promise<void> {
  const { issue, config, history } = facts;
  const refuse = (text: string): Promise<void> => reply(app, event, key, { text });
  if (facts.problems.length > 0) return refuse(wording.wrongConfig(facts.problems));
  if (!event.seen && (await wasEditedSince(repo, event, facts))) return refuse(wording.editedSince(config.label));

  const { title, body } = event.seen ?? issue;
  const home: Home = {
    repo: savedRef(repo),
    issue: { id: issue.id, number: issue.number },
    url: issue.html_url,
    author: isPerson(issue.user) ? issue.user.login : undefined,
    lastEvent: history.at(-1)?.id ?? 0,
    ...rulesOf(config),
  };
  const origin = { place: placeOf(repo, event.number), starter: personOf(event.login), surfaces: { github: home } };
  const goal = [cleanPlain(title), cleanIncoming(body ?? ""), request && `Request from ${event.login}: ${request}`];
  const earlier = await earlierComments(repo, event, facts);
  const files = await readAttachments(app, repo, [
    ...(request && "id" in event ? [{ text: request, comment: event.id }] : []),
    { text: body ?? "", issue: issue.number },
    ...earlier,
  ]);
  const comments = earlier.map(({ text }) => text).reverse();
  const context = [files.text, ...(comments.length > 0 ? ["Earlier comments on the issue:", ...comments] : [])];
  const prepared = withFollowers(app, prepare(app.defaults, repo, config, facts.snapshot, origin));
  const outcome = await app.runtime.start(
    {
      ...prepared,
      goal: goal.flatMap((part) => part?.trimEnd() || []).join("\n\n"),
      context: context.filter(Boolean).join("\n\n"),
      attachments: files.attachments,
      notices: [...prepared.notices, ...files.notices],
    },
    key,
  );
  if (outcome.status === "refused") await refuse(outcome.reason);
}

/** With no webhook to show what the starter saw, the issue counts only if no outsider has changed it since. */
async function wasEditedSince(repo: Repo, event: Request, { issue, history }: Facts): Promise<boolean> {
  const edits = [await lastEditOf(repo, issue.node_id), history.findLast(({ action }) => action === "renamed")];
  for (const edit of edits) {
    if (!edit || edit.at < event.at || sameName(edit.login, event.login)) continue;
    if (!edit.login || !isAmong(await accessOf(repo, edit.login), "write")) return true;
  }
  return false;
}

/** What the author and people with write access had said by then, newest first and as much as fits. */
async function earlierComments(repo: Repo, event: Request, { issue, comments }: Facts): Promise<Written[]> {
  const page = Math.ceil(issue.comments / 100);
  const query = { ...repo.at, issue_number: issue.number, per_page: 100, page };
  const newest = page > 1 ? (await repo.api.rest.issues.listComments(query)).data : [];
  const earlier = [...comments, ...newest].flatMap(({ id, user, body, updated_at }) =>
    isPerson(user) && Date.parse(updated_at) <= event.at && !("id" in event && id >= event.id)
      ? [{ id, login: user.login, body: body ?? "" }]
      : [],
  );
  const trusted = new Set([event.login, issue.user?.login]);
  const others = [...new Set(earlier.map(({ login }) => login))].filter((login) => !trusted.has(login));
  for (const access of await Promise.all(others.slice(-MAX_COMMENTERS).map((login) => accessOf(repo, login)))) {
    if (isAmong(access, "write")) trusted.add(access.login);
  }
  const kept: Written[] = [];
  let roomChars = MAX_CONTEXT_CHARS;
  for (const { id, login, body } of earlier.reverse()) {
    if (!trusted.has(login)) continue;
    const text = `${login} wrote:\n${cut(cleanIncoming(body), MAX_CONTEXT_CHARS / 2)}`;
    roomChars -= text.length;
    if (roomChars < 0) break;
    kept.push({ text, comment: id });
  }
  return kept;
}
