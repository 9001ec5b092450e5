import * as z from "zod";
import type { StoredEvent } from "../runtime/surface.ts";

export const messageSchema = z.object({
  ts: z.string(),
  thread_ts: z.string().optional(),
  parent_user_id: z.string().optional(),
  subtype: z.string().optional(),
  user: z.string().optional(),
  bot_id: z.string().nullish(),
  text: z.string().default(""),
  files: z.array(z.object({ name: z.string().nullish(), url_private: z.string().nullish() })).default([]),
  latest_reply: z.string().optional(),
  metadata: z.object({ event_payload: z.object({ key: z.unknown().optional() }).optional() }).optional(),
});

export type Message = z.output<typeof messageSchema>;

interface From {
  id: string;
  channel: string;
  user: string;
}

export type Written = From & { kind: "message"; message: Message };
export type Slash = From & { kind: "command"; text: string; responseUrl: string };
export type Click = From & { kind: "click"; action: string; value: string; responseUrl: string; thread?: string };
export type Deletion = { kind: "deletion"; id: string; channel: string; ts: string; thread: string };
export type SlackEvent = Written | Slash | Click | Deletion;

const callbackSchema = z.object({
  event: messageSchema.extend({
    type: z.enum(["message", "app_mention"]),
    channel: z.string(),
    edited: z.unknown().optional(),
    message: messageSchema.optional(),
    previous_message: messageSchema.optional(),
  }),
});
const commandSchema = z.object({
  command: z.string(),
  text: z.string().default(""),
  channel_id: z.string(),
  user_id: z.string(),
  trigger_id: z.string(),
  response_url: z.url(),
});
const clickSchema = z.object({
  user: z.object({ id: z.string() }),
  container: z.object({ channel_id: z.string(), message_ts: z.string(), thread_ts: z.string().optional() }),
  actions: z.tuple([z.object({ action_id: z.string(), value: z.string(), action_ts: z.string() })]),
  response_url: z.url(),
});

/** What Cord keeps of a payload from Slack, if it could concern a tree. */
export function eventFrom(body: unknown): StoredEvent | undefined {
  const event = callbackSchema.safeParse(body).data?.event;
  if (event) {
    const { channel, previous_message: previous } = event;
    const isDeletion = event.subtype === "message_deleted" || event.message?.subtype === "tombstone";
    if (isDeletion && previous?.bot_id) return deletionEvent(channel, previous.ts, previous.thread_ts);
    const isForUs = !event.edited && (event.type === "app_mention" || event.thread_ts !== undefined);
    return isForUs ? messageEvent(channel, messageSchema.parse(event)) : undefined;
  }

  const command = commandSchema.safeParse(body).data;
  if (command) {
    const { channel_id: channel, user_id: user, text, response_url: responseUrl } = command;
    return stored(
      { kind: "command", id: `command:${command.trigger_id}`, channel, user, text, responseUrl },
      "commands",
    );
  }

  const click = clickSchema.safeParse(body).data;
  if (!click) return undefined;
  const { channel_id: channel, message_ts, thread_ts: thread } = click.container;
  const [{ action_id: action, value, action_ts }] = click.actions;
  const from = { id: `click:${click.user.id}:${action_ts}`, channel, user: click.user.id };
  return stored(
    { kind: "click", ...from, action, value, thread, responseUrl: click.response_url },
    thread ?? message_ts,
  );
}

/** A message has one id, whether it comes as a message, a mention, a retry or from reading the channel. */
export function messageEvent(channel: string, message: Message): StoredEvent | undefined {
  const { ts, user, subtype, bot_id } = message;
  if (!user || bot_id || ![undefined, "thread_broadcast", "file_share"].includes(subtype)) return undefined;
  return stored({ kind: "message", id: `message:${channel}:${ts}`, channel, user, message }, message.thread_ts ?? ts);
}

export function deletionEvent(channel: string, ts: string, thread: string = ts): StoredEvent {
  return stored({ kind: "deletion", id: `deletion:${channel}:${ts}`, channel, ts, thread }, thread);
}

function stored(event: SlackEvent, stream: string): StoredEvent {
  return { id: event.id, stream: `${event.channel}:${stream}`, payload: event };
}

export function toTs(ms: number): string {
  return (ms / 1000).toFixed(6);
}
