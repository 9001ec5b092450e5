import { Gone, type Post, Rejected, reconcile } from "../runtime/mirror.ts";
import { treeScope } from "../runtime/records.ts";
import { treeIdFor } from "../runtime/runtime.ts";
import type { Tree } from "../tree/tree.ts";
import type { Node } from "../tree/types.ts";
import { type Api, type Content, ShutOut } from "./api.ts";
import { type Click, type Message, type Slash, toTs, type Written } from "./events.ts";
import { isWithheld, type Ref, type Slack } from "./places.ts";

const CLOCK_SKEW_MS = 60_000;
const EPHEMERAL: Ref = { ts: "", thread: "" };

export interface Address {
  channel: string;
  thread?: string;
  /** Where it would have gone before a thread's head was deleted. */
  formerThreads?: string[];
  /** Marks the message, so that it can be found after a write of unknown outcome. */
  marker: string;
}

export function messagePost(
  api: Api,
  key: string,
  address: Address,
  content: Content,
): Required<Omit<Post<Ref>, "lookup" | "minIntervalMs">> {
  const { channel, thread, formerThreads = [], marker } = address;
  const body = { channel, ...content, metadata: { event_type: "cord_post", event_payload: { key: marker } } };
  const refOf = ({ ts, thread_ts }: { ts: string; thread_ts?: string }): Ref => ({ ts, thread: thread_ts ?? ts });
  return {
    key,
    content,
    async create() {
      const args = { ...body, thread_ts: thread, unfurl_links: false, unfurl_media: false };
      return refOf((await api.call<{ message: { ts: string } }>("chat.postMessage", args)).message);
    },
    update: ({ ts }) => api.call("chat.update", { ...body, ts }),
    async find(since) {
      const { user_id } = await api.identity();
      const oldest = toTs(since - CLOCK_SKEW_MS);
      const messages = new Map<string, Message>();
      for (const place of new Set([thread, ...formerThreads])) {
        // A reply to a thread that has gone lands in the channel.
        const listed = await api.messages(channel, place, oldest).catch((error: unknown) => {
          if (error instanceof Gone) return api.messages(channel, undefined, oldest);
          throw error;
        });
        for (const message of listed) messages.set(message.ts, message);
      }
      return [...messages.values()]
        .sort((a, b) => a.ts.localeCompare(b.ts))
        .filter((each) => each.user === user_id && each.metadata?.event_payload?.key === marker)
        .map(refOf);
    },
    async remove({ ts }) {
      await api.call("chat.delete", { channel, ts }).catch((error: unknown) => {
        if (!(error instanceof Gone)) throw error;
      });
    },
  };
}

/** What a thread is about, if its head has no record: its write's outcome is unknown, or it is a second copy. */
export async function threadByMarker(
  { runtime, api }: Slack,
  { channel, message }: Written,
): Promise<{ tree: Tree; node: Node } | undefined> {
  const { user_id: bot } = await api.identity();
  const { thread_ts: thread, parent_user_id: parent = bot } = message;
  if (!thread || parent !== bot) return undefined;
  const [head] = await api.messages(channel, thread).catch((error: unknown) => {
    if (error instanceof Gone) return [];
    throw error;
  });
  if (head?.user !== bot) return undefined;
  const [owner = "", kind, id] = String(head.metadata?.event_payload?.key).split(" ");
  // A status is older than its tree, and so is marked with the key that starts it.
  const tree = await runtime.tree(kind ? owner : treeIdFor(owner));
  return tree && { tree, node: kind === "question" ? tree.node(Number(id)) : tree.root };
}

interface Reply extends Address {
  content: Content;
  user: string;
  responseUrl?: string;
  /** The tree that it is about. */
  treeId?: string;
  /** Only `user` sees it. The answer to a command or a click always is. */
  isPrivate?: boolean;
  /** It takes the place of the message that was clicked. */
  replaces?: boolean;
}

/** Saves the one reply to an event. A job posts it, so that a slow post never makes the event run again. */
export async function reply(
  { runtime }: Slack,
  event: Written | Slash | Click,
  content: Content,
  options: Pick<Reply, "treeId" | "isPrivate" | "replaces"> = {},
): Promise<void> {
  const { id, channel, user } = event;
  const where =
    event.kind === "message"
      ? { thread: options.isPrivate ? event.message.thread_ts : (event.message.thread_ts ?? event.message.ts) }
      : { responseUrl: event.responseUrl, thread: event.kind === "click" ? event.thread : undefined };
  const scope = treeScope(options.treeId ?? treeIdFor(id), `slack-reply-${id}`);
  const saved: Reply = { channel, user, marker: `reply:${id}`, content, ...where, ...options };
  await runtime.records.update<Reply>(scope, "reply", (first) => first ?? saved, [{ kind: "slack.reply", id: scope }]);
}

export async function sendReply(slack: Slack, scope: string, signal: AbortSignal): Promise<number | undefined> {
  const { runtime, api } = slack;
  const saved = await runtime.records.get<Reply>(scope, "reply");
  if (!saved) return undefined;
  const { channel, thread: thread_ts, user, content, responseUrl, treeId, isPrivate, replaces = false } = saved;
  const post = messagePost(api, "post", saved, content);
  async function send(): Promise<Ref> {
    const tree = treeId ? await runtime.tree(treeId) : undefined;
    if (responseUrl) {
      await api.respond(responseUrl, { ...content, thread_ts, replace_original: replaces });
    } else if (isPrivate || (tree && (await isWithheld(slack, tree)))) {
      await api.call("chat.postEphemeral", { ...content, channel, user, thread_ts });
    } else {
      return post.create();
    }
    return EPHEMERAL;
  }
  // An ephemeral message can be neither found nor removed.
  const findable = responseUrl || isPrivate ? {} : { find: post.find, remove: post.remove };
  const only = { key: post.key, content, ...findable, create: () => send().catch(giveUpIfShutOut) };
  return reconcile(runtime, `${scope}-posted`, () => [only], signal);
}

/** For a message that is not worth posting once Cord has been let back in. */
export function giveUpIfShutOut(error: unknown): never {
  throw error instanceof ShutOut ? new Rejected(error.code) : error;
}
