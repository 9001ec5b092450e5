import { Gone, type Post, Rejected, reconcile } from "../runtime/mirror.ts";
import { treeScope } from "../runtime/records.ts";
import { treeIdFor } from "../runtime/runtime.ts";
import { type Api, type Content, ShutOut } from "./api.ts";
import { type Click, type Slash, toTs, type Written } from "./events.ts";
import type { Ref, Slack } from "./places.ts";

const CLOCK_SKEW_MS = 60_000;

export interface Address {
  channel: string;
  thread?: string;
  /** Marks the message, so that it can be found after a write of unknown outcome. */
  marker: string;
}

export function messagePost(
  api: Api,
  key: string,
  address: Address,
  content: Content,
): Required<Omit<Post<Ref>, "lookup" | "minIntervalMs">> {
  const { channel, thread, marker } = address;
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
      // A reply to a thread that has gone lands in the channel.
      const messages = await api.messages(channel, thread, oldest).catch((error: unknown) => {
        if (error instanceof Gone) return api.messages(channel, undefined, oldest);
        throw error;
      });
      return messages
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

interface Reply extends Address {
  content: Content;
  user: string;
  responseUrl?: string;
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
  options: Pick<Reply, "isPrivate" | "replaces"> & { treeId?: string } = {},
): Promise<void> {
  const { treeId = treeIdFor(event.id), ...manner } = options;
  const { id, channel, user } = event;
  const where =
    event.kind === "message"
      ? { thread: manner.isPrivate ? event.message.thread_ts : (event.message.thread_ts ?? event.message.ts) }
      : { responseUrl: event.responseUrl, thread: event.kind === "click" ? event.thread : undefined };
  const scope = treeScope(treeId, `slack-reply-${id}`);
  const saved: Reply = { channel, user, marker: `reply:${id}`, content, ...where, ...manner };
  await runtime.records.update<Reply>(scope, "reply", (first) => first ?? saved, [{ kind: "slack.reply", id: scope }]);
}

export async function sendReply(
  { runtime, api }: Slack,
  scope: string,
  signal: AbortSignal,
): Promise<number | undefined> {
  const saved = await runtime.records.get<Reply>(scope, "reply");
  if (!saved) return undefined;
  const { channel, thread: thread_ts, user, content, responseUrl, isPrivate, replaces = false } = saved;
  const post = messagePost(api, "post", saved, content);
  async function send(): Promise<Ref> {
    if (responseUrl) await api.respond(responseUrl, { ...content, thread_ts, replace_original: replaces });
    else if (isPrivate) await api.call("chat.postEphemeral", { ...content, channel, user, thread_ts });
    else return post.create();
    return { ts: "", thread: "" };
  }
  const plan: Post<Ref> = {
    ...(responseUrl || isPrivate ? { key: "post", content } : post),
    create: () =>
      send().catch((error: unknown) => {
        throw error instanceof ShutOut ? new Rejected(error.code) : error;
      }),
  };
  return reconcile(runtime, `${scope}-posted`, () => [plan], signal);
}
