import { mirrorJob } from "../runtime/jobs.ts";
import { Gone, RECHECK_MS } from "../runtime/mirror.ts";
import { ShutOut } from "./api.ts";
import { deletionEvent, type Message, messageEvent, toTs } from "./events.ts";
import { pauseIfUnseen } from "./mirror.ts";
import { type Listing, listingsIn, type Slack } from "./places.ts";

const INTERVAL_MS = 5 * 60_000;
const OVERLAP_MS = 60_000;
/** How far back missed messages are read, and how long a finished tree's thread is watched. */
const HORIZON_MS = 7 * 86_400_000;
const SCOPE = "slack-channels";

interface Progress {
  /** Everything written before this has been read. */
  readTo: number;
  /** The latest reply that has been read in each thread, so that a pass cut short by a rate limit is not repeated. */
  threads: Record<string, string>;
}

export async function catchUpEverywhere({ runtime }: Slack): Promise<void> {
  const channels = [...(await runtime.records.all(SCOPE)).keys()];
  await runtime.schedule(...channels.map((id) => ({ kind: "slack.catch-up", id })));
}

/** Makes sure that the channel is read on a timer, and at every start. */
export async function watch({ runtime }: Slack, channel: string): Promise<undefined> {
  const now = runtime.clock.now();
  const first: Progress = { readTo: (await listingsIn(runtime, channel)).at(-1)?.createdAt ?? now, threads: {} };
  const jobs = [{ kind: "slack.catch-up", id: channel, at: now + INTERVAL_MS }];
  await runtime.records.update<Progress>(SCOPE, channel, (known) => known ?? first, jobs);
}

/** Reads what Slack never delivered. One listing of the channel shows which threads have news; only those are read. */
export async function catchUp(slack: Slack, channel: string): Promise<number | undefined> {
  const { runtime, api } = slack;
  const now = runtime.clock.now();
  const listings = (await listingsIn(runtime, channel)).filter(({ finishedAt = now }) => finishedAt > now - HORIZON_MS);
  try {
    await api.isShared(channel);
    await runtime.schedule(
      ...listings.filter(({ stalled }) => stalled).map(({ treeId }) => mirrorJob("slack", treeId)),
    );
    await readChannel(slack, channel, listings, now);
  } catch (error) {
    if (!(error instanceof ShutOut)) throw error;
    for (const { treeId } of listings.filter(({ finishedAt }) => finishedAt === undefined)) {
      const tree = await runtime.tree(treeId);
      if (tree) await pauseIfUnseen(slack, tree);
    }
  }
  return listings.length > 0 ? now + INTERVAL_MS : undefined;
}

async function readChannel({ runtime, api }: Slack, channel: string, listings: Listing[], now: number): Promise<void> {
  const progress = (await runtime.records.get<Progress>(SCOPE, channel)) ?? { readTo: now, threads: {} };
  const since = toTs(Math.max(progress.readTo - OVERLAP_MS, now - HORIZON_MS));
  const watched = new Set(listings.flatMap(({ threads }) => threads));
  // A recent question may have no record yet, or be a second copy, so its thread is not among those watched.
  const lately = toTs(Number(since) * 1000 - RECHECK_MS);
  const heads = await api.messages(channel, undefined, [lately, ...watched].sort()[0]);
  const { user_id: bot } = await api.identity();
  async function receive(message: Message): Promise<void> {
    const event = message.ts >= since && messageEvent(channel, message);
    if (event) await runtime.receive("slack", event);
  }

  const standing = new Set(heads.filter(({ subtype }) => subtype !== "tombstone").map(({ ts }) => ts));
  for (const ts of watched) if (!standing.has(ts)) await runtime.receive("slack", deletionEvent(channel, ts));
  for (const head of heads) {
    if (head.text.includes(`<@${bot}`)) await receive(head);
    const { ts, latest_reply: latest = "" } = head;
    const isOurs = watched.has(ts) || head.user === bot;
    if (!isOurs || latest < since || progress.threads[ts] === latest) continue;
    const replies = await api.messages(channel, ts, since).catch((error: unknown) => {
      if (error instanceof Gone) return [];
      throw error;
    });
    for (const reply of replies) if (reply.ts !== ts) await receive(reply);
    progress.threads[ts] = latest;
    await runtime.records.set(SCOPE, channel, progress);
  }
  const recent = Object.entries(progress.threads).filter(([, latest]) => latest >= toTs(now - OVERLAP_MS));
  await runtime.records.set(SCOPE, channel, { readTo: now, threads: Object.fromEntries(recent) });
}
