import { defaultSetup } from "../runtime/defaults.ts";
import { type Posted, reconcile } from "../runtime/mirror.ts";
import { treeScope } from "../runtime/records.ts";
import { treeIdFor } from "../runtime/runtime.ts";
import { Deferred, type Origin } from "../runtime/surface.ts";
import { Refusal } from "../tree/draft.ts";
import type { Person } from "../tree/types.ts";
import { ShutOut } from "./api.ts";
import { confirmation, note, starting } from "./blocks.ts";
import type { Click, Slash, Written } from "./events.ts";
import { type Place, placeName, type Ref, type Slack } from "./places.ts";
import { giveUpIfShutOut, messagePost, reply } from "./posts.ts";
import { filesOf, readThread } from "./reading.ts";
import { CANCELLED, CONFIRMED, cannotPost, NO_REPOSITORY, notStarted } from "./wording.ts";

interface Request {
  key: string;
  goal: string;
  starter: Person;
  /** The person has agreed to a public issue in this repository. */
  confirmed?: string;
}

/** A request that waits for its author's say. The first click decides. */
type Proposal = Request & { decidedBy?: string };

function scopeOf(key: string, part: string): string {
  return treeScope(treeIdFor(key), `slack-${part}`);
}

/** Starts a tree, but only once its status message is known to be in the channel. */
export async function start(
  slack: Slack,
  event: Written | Slash | Click,
  request: Request,
  signal: AbortSignal,
): Promise<void> {
  const { runtime, api } = slack;
  const { key, goal } = request;
  const { channel } = event;
  const scope = scopeOf(key, "start");
  const thread = event.kind === "message" ? (event.message.thread_ts ?? event.message.ts) : undefined;
  const address = { channel, thread, marker: key };
  const refuse = (text: string): Promise<void> =>
    reply(slack, event, note(text), { isPrivate: true, replaces: event.kind === "click" });

  const hasStarted = (await runtime.tree(treeIdFor(key))) !== undefined;
  let link: Link = { notices: [] };
  try {
    if (!hasStarted) link = await linkOf(slack, channel);
  } catch (error) {
    if (error instanceof ShutOut) return refuse(cannotPost(error.code));
    if (error instanceof Refusal) return refuse(notStarted(error.message));
    throw error;
  }
  if (event.kind !== "message" && link.repository && !link.isPrivate && request.confirmed !== link.repository) {
    await runtime.records.set(scopeOf(key, "proposal"), "proposal", { ...request, confirmed: link.repository });
    return reply(slack, event, confirmation(link.repository, key));
  }

  const post = messagePost(api, "status", address, starting(goal));
  // Once posted, the message is the mirror's to edit.
  const first = { ...post, update: undefined, create: () => post.create().catch(giveUpIfShutOut) };
  let nextAt = await reconcile(runtime, scope, () => [first], signal);
  const { ref: status, rejected } = (await runtime.records.get<Posted<Ref>>(scope, "status")) ?? {};
  if (rejected && !status) return refuse(cannotPost(rejected));
  if (!status) throw new Deferred(nextAt ?? runtime.clock.now());

  const place: Place = { channel, linked: link.repository, start: { key, status } };
  const origin = { place: placeName(channel, status.thread), starter: request.starter, surfaces: { slack: place } };
  try {
    const reason = await runtime.records.get<string>(scopeOf(key, "refusal"), "reason");
    if (reason) throw new Refusal(reason);
    if (!hasStarted) await startTree(slack, event, { ...request, ...link, origin }, signal);
    if (event.kind === "click") await reply(slack, event, note(CONFIRMED), { replaces: true });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    // Someone told that nothing was started must not find that a later try started it after all.
    await runtime.records.set(scopeOf(key, "refusal"), "reason", error.message);
    const refused = messagePost(api, "status", address, note(notStarted(error.message)));
    nextAt = await reconcile(runtime, scope, () => [refused], signal);
  }
  // The event stays until `reconcile` is sure that no second copy has landed.
  if (nextAt !== undefined) throw new Deferred(nextAt);
}

interface Link {
  repository?: string;
  isPrivate?: boolean;
  notices: string[];
}

async function linkOf({ api, host, links }: Slack, channel: string): Promise<Link> {
  const repository = links.get(channel);
  if (!repository || !host) return { notices: [] };
  const isShared = await api.isShared(channel);
  const isPrivate = await host.isPrivate(repository);
  return isPrivate && isShared ? { notices: [NO_REPOSITORY] } : { repository, isPrivate, notices: [] };
}

async function startTree(
  { runtime, api, host, defaults }: Slack,
  event: Written | Slash | Click,
  { key, goal, repository, notices, origin }: Request & Link & { origin: Origin },
  signal: AbortSignal,
): Promise<void> {
  if (event.kind !== "message" && repository) {
    await host?.startWithIssue(repository, { ...origin, goal, key });
    return;
  }
  const message = event.kind === "message" ? event.message : undefined;
  const thread = message && (await readThread(api, event.channel, message));
  const files = await api.readFiles(message && thread ? [...filesOf(message), ...thread.files] : [], signal);
  const dailyScope = `slack:${(await api.identity()).team_id}`;
  const basis =
    repository && host
      ? await host.prepare(repository, origin)
      : { setup: defaultSetup(defaults, { ...origin, dailyScope }) };
  const outcome = await runtime.start(
    {
      ...basis,
      goal,
      context: [thread?.text, files.text].filter(Boolean).join("\n\n"),
      attachments: files.attachments,
      notices: [...notices, ...(thread?.notices ?? []), ...files.notices],
    },
    key,
  );
  if (outcome.status === "refused") throw new Refusal(outcome.reason);
}

/** A click on either button under the warning that a repository is public. */
export async function decideProposal(slack: Slack, click: Click, signal: AbortSignal): Promise<void> {
  const proposal = await slack.runtime.records.update<Proposal | undefined>(
    scopeOf(click.value, "proposal"),
    "proposal",
    (known) => known && { decidedBy: click.id, ...known },
  );
  if (proposal?.decidedBy !== click.id) return;
  if (click.action === "cancel") return reply(slack, click, note(CANCELLED), { replaces: true });
  const { decidedBy: _, ...request } = proposal;
  await start(slack, click, request, signal);
}
