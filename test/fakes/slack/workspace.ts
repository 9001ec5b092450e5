import { EventEmitter } from "node:events";

export const TEAM_ID = "T0HOME";
export const APP_ID = "A0CORD";
export const BOT_TOKEN = "xoxb-fake";
export const APP_TOKEN = "xapp-fake";
export const SIGNING_SECRET = "fake-signing-secret";

export type Json = Record<string, any>;
export type Role = "member" | "guest" | "single-channel guest" | "outsider" | "bot";

export interface Clock {
  now(): number;
  /** Returns a function that cancels the timer. */
  after(ms: number, fn: () => void): () => void;
}

export interface User {
  id: string;
  name: string;
  role: Role;
  teamId: string;
  botId?: string;
}

export interface Channel {
  id: string;
  name: string;
  private: boolean;
  shared: boolean;
  archived: boolean;
  botIsMember: boolean;
  /** Oldest first, with thread replies and without ephemeral messages. */
  messages: Message[];
  ephemerals: Message[];
}

export interface Content {
  text: string;
  blocks?: Json[];
  metadata?: Json;
}

export interface Message extends Content {
  channel: Channel;
  author: User;
  ts: string;
  threadTs?: string;
  subtype?: string;
  files?: Json[];
  /** The only person who sees an ephemeral message. */
  visibleTo?: User;
  edits: number;
  reactions: string[];
}

/** An `ok: false` answer. With `violation`, it is the app's own mistake rather than the state of the world. */
export class Refusal extends Error {
  readonly violation?: string;

  constructor(code: string, violation?: string) {
    super(code);
    this.violation = violation;
  }
}

/** What Slack stores. Emits `event` for each one the app could hear, and `change` whenever anything happens. */
export class Workspace extends EventEmitter {
  readonly bot: User = { id: "U0CORD", name: "cord", role: "bot", teamId: TEAM_ID, botId: "B0CORD" };
  readonly users = new Map([[this.bot.id, this.bot]]);
  readonly channels = new Map<string, Channel>();
  readonly files = new Map<string, { bytes: Uint8Array; mimetype: string }>();
  readonly responseUrls = new Map<string, { respond(body: Json): void; usesLeft: number; expiresAtMs: number }>();
  readonly violations: string[] = [];
  readonly clock: Clock;
  readonly manifest: Json;
  origin = "http://slack.invalid";
  #serial = 0;
  #lastMicros = 0;

  constructor(clock: Clock, manifest: Json) {
    super();
    this.clock = clock;
    this.manifest = manifest;
    this.setMaxListeners(0);
  }

  get scopes(): string[] {
    return this.manifest.oauth_config.scopes.bot;
  }

  nextId(prefix: string) {
    return prefix + String(++this.#serial).padStart(8, "0");
  }

  nextTs() {
    this.#lastMicros = Math.max(this.#lastMicros + 1, Math.floor(this.clock.now()) * 1000);
    return `${Math.floor(this.#lastMicros / 1e6)}.${String(this.#lastMicros % 1e6).padStart(6, "0")}`;
  }

  post(draft: Omit<Message, "ts" | "edits" | "reactions">): Message {
    const message = { ...draft, ts: this.nextTs(), edits: 0, reactions: [] };
    this.#listOf(message).push(message);
    this.#announce(message, { ...this.toWire(message), event_ts: message.ts });
    if (message.author !== this.bot && message.text.includes(`<@${this.bot.id}>`)) {
      const { subtype: _, ...wire } = this.toWire(message);
      this.#announce(message, { ...wire, type: "app_mention", event_ts: message.ts });
    }
    return message;
  }

  edit(message: Message, content: Content) {
    const previous_message = this.toWire(message);
    Object.assign(message, content, { edits: message.edits + 1 });
    this.#announceHidden(message, { subtype: "message_changed", message: this.toWire(message), previous_message });
  }

  /** The head of a thread leaves a tombstone, which is announced as an edit. */
  delete(message: Message) {
    const list = this.#listOf(message);
    if (!list.includes(message)) return;
    const previous_message = this.toWire(message);
    if (this.repliesTo(message).length > 0) {
      const author = { id: "USLACKBOT", name: "slackbot", role: "bot", teamId: TEAM_ID };
      const text = "This message was deleted.";
      Object.assign(message, { author, text, subtype: "tombstone", blocks: undefined, metadata: undefined });
      this.#announceHidden(message, { subtype: "message_changed", message: this.toWire(message), previous_message });
    } else {
      list.splice(list.indexOf(message), 1);
      this.#announceHidden(message, { subtype: "message_deleted", deleted_ts: message.ts, previous_message });
    }
  }

  repliesTo(head: Message) {
    return head.channel.messages.filter((message) => message.threadTs === head.ts);
  }

  toWire(message: Message, withPayload = true): Json {
    const { author, metadata } = message;
    const replies = message.threadTs ? [] : this.repliesTo(message);
    return {
      type: "message",
      subtype: message.subtype,
      user: author.id,
      team: author.teamId,
      ...(message.channel.shared && { user_team: author.teamId, source_team: author.teamId }),
      bot_id: author.botId,
      ...(author === this.bot && { app_id: APP_ID }),
      ts: message.ts,
      thread_ts: message.threadTs,
      ...(replies.length > 0 && {
        thread_ts: message.ts,
        reply_count: replies.length,
        latest_reply: replies.at(-1)!.ts,
      }),
      text: message.text,
      blocks: message.blocks?.map(translated),
      files: message.files,
      metadata: metadata && (withPayload ? metadata : { event_type: metadata.event_type }),
    };
  }

  #listOf(message: Message) {
    return message.visibleTo ? message.channel.ephemerals : message.channel.messages;
  }

  #announceHidden(message: Message, event: Json) {
    const ts = this.nextTs();
    this.#announce(message, { type: "message", hidden: true, ts, event_ts: ts, ...event });
  }

  #announce({ channel, visibleTo }: Message, event: Json) {
    const kind = channel.private ? "group" : "channel";
    const [subscription, scope] =
      event.type === "message" ? [`message.${kind}s`, `${kind}s:history`] : [event.type, "app_mentions:read"];
    const subscribed = this.manifest.settings.event_subscriptions.bot_events.includes(subscription);
    if (subscribed && this.scopes.includes(scope) && channel.botIsMember && !visibleTo) {
      const place = { channel: channel.id, ...(event.type === "message" && { channel_type: kind }) };
      this.emit("event", { ...event, ...place }, channel);
    }
    this.emit("change");
  }
}

/** Slack does not hand a `markdown` block back as it was sent: neither its type nor its `block_id` survives. */
function translated(block: Json, index: number): Json {
  if (block.type !== "markdown") return { block_id: `auto${index}`, ...block };
  const elements = [{ type: "rich_text_section", elements: [{ type: "text", text: block.text }] }];
  return { type: "rich_text", block_id: `auto${index}`, elements };
}
