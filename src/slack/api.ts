import { format } from "node:util";
import { type Logger, LogLevel, type types, webApi } from "@slack/bolt";
import { LRUCache } from "lru-cache";
import * as z from "zod";
import { type AttachedFile, type ReadFiles, readFiles } from "../runtime/attachments.ts";
import { Gone, Rejected } from "../runtime/mirror.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { Deferred } from "../runtime/surface.ts";
import { cleanPlain } from "../text/clean.ts";
import type { Person } from "../tree/types.ts";
import { type Message, messageSchema } from "./events.ts";
import type { SlackSettings } from "./settings.ts";

const TIMEOUT_MS = 15_000;
const USER_LIFE_MS = 60_000;
const SHUT_OUT =
  /^(?:channel_not_found|not_in_channel|is_archived|restricted_action.*|account_inactive|token_.*|invalid_auth)$/;
const MAYBE_DONE = /^(?:internal_error|fatal_error|request_timeout|service_unavailable)$/;

const identitySchema = z.object({ team_id: z.string(), user_id: z.string(), url: z.string() });
const pageSchema = z.object({
  messages: z.array(messageSchema),
  response_metadata: z.object({ next_cursor: z.string().optional() }).optional(),
});

export interface Content {
  /** What notifications show. */
  text: string;
  blocks: types.KnownBlock[];
}

export interface User extends Person {
  isFullMember: boolean;
}

/** Cord may not use a channel at present. Nothing was written, and the same call may work later. */
export class ShutOut extends Deferred {
  constructor(
    readonly code: string,
    now: number,
  ) {
    super(now + 5 * 60_000);
  }
}

export function boltLogger({ log }: Runtime): Logger {
  // Bolt's debug lines hold whole payloads.
  const ignore = (): void => {};
  const warn = (...parts: unknown[]): void => log.warn(format(...parts));
  return {
    debug: ignore,
    info: ignore,
    warn,
    error: warn,
    setLevel: ignore,
    setName: ignore,
    getLevel: () => LogLevel.WARN,
  };
}

/** Slack's Web API. Each call is sent once, and fails with the errors that `reconcile` understands. */
export class Api {
  private readonly client: webApi.WebClient;
  private readonly limitedUntil: Map<string, number> = new Map();
  private readonly users: LRUCache<string, { user: User; readAt: number }> = new LRUCache({ max: 2000 });
  private self: z.output<typeof identitySchema> | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly settings: SlackSettings,
    private readonly fetch: typeof globalThis.fetch,
  ) {
    this.client = new webApi.WebClient(settings.SLACK_BOT_TOKEN, {
      slackApiUrl: settings.SLACK_API_URL,
      fetch,
      logger: boltLogger(runtime),
      timeout: TIMEOUT_MS,
      retryConfig: { retries: 0 },
      rejectRateLimitedCalls: true,
    });
  }

  async call<Result>(method: string, args: Record<string, unknown> = {}): Promise<Result> {
    const { clock } = this.runtime;
    const limit = method === "chat.postMessage" ? `${method} ${args.channel}` : method;
    const until = this.limitedUntil.get(limit) ?? 0;
    if (until > clock.now()) throw new Deferred(until);
    try {
      return (await this.client.apiCall(method, args)) as Result;
    } catch (error) {
      if (error instanceof webApi.WebAPIRateLimitedError) {
        const retryAt = clock.now() + error.retryAfter * 1000;
        this.limitedUntil.set(limit, retryAt);
        throw new Deferred(retryAt);
      }
      if (!(error instanceof webApi.WebAPIPlatformError) || MAYBE_DONE.test(error.data.error)) throw error;
      const code = error.data.error;
      if (/^rate_?limited$/.test(code)) throw new Deferred(clock.now() + 60_000);
      if (SHUT_OUT.test(code)) throw new ShutOut(code, clock.now());
      if (code === "message_not_found" || code === "thread_not_found") throw new Gone(code);
      this.runtime.log.warn({ method, code }, "Slack refused a call");
      throw new Rejected(code);
    }
  }

  async identity(): Promise<z.output<typeof identitySchema>> {
    this.self ??= identitySchema.parse(await this.call("auth.test"));
    return this.self;
  }

  async user(id: string): Promise<User> {
    const now = this.runtime.clock.now();
    const known = this.users.get(id);
    if (known && now - known.readAt < USER_LIFE_MS) return known.user;
    const { user: found = {} } = await this.call<webApi.UsersInfoResponse>("users.info", { user: id }).catch(
      (error: unknown) => {
        if (error instanceof Rejected && /^user_not_/.test(error.message)) return { user: undefined };
        throw error;
      },
    );
    const { team_id } = await this.identity();
    const isOurs = found.team_id === team_id || found.enterprise_user?.teams?.includes(team_id) === true;
    const isLimited = found.is_bot || found.is_restricted || found.is_ultra_restricted || found.deleted;
    const name = cleanPlain(found.profile?.display_name || found.real_name || found.name || id);
    const user = { surface: "slack", id, name, isFullMember: isOurs && !isLimited && id !== "USLACKBOT" };
    this.users.set(id, { user, readAt: now });
    return user;
  }

  /** Whether another organisation is in the channel, or invited to it. Throws `ShutOut` if Cord cannot post there. */
  async isShared(channel: string): Promise<boolean> {
    const { channel: info } = await this.call<webApi.ConversationsInfoResponse>("conversations.info", { channel });
    if (info?.is_archived) throw new ShutOut("is_archived", this.runtime.clock.now());
    if (!info?.is_member) throw new ShutOut("not_in_channel", this.runtime.clock.now());
    return Boolean(info.is_ext_shared || info.is_pending_ext_shared);
  }

  /** A thread's messages, or else a channel's, from `oldest` on and oldest first. */
  async messages(channel: string, thread: string | undefined, oldest = "0"): Promise<Message[]> {
    const method = thread ? "conversations.replies" : "conversations.history";
    const args = { channel, ts: thread, oldest, inclusive: true, include_all_metadata: true, limit: 999 };
    const found = new Map<string, Message>();
    let cursor: string | undefined;
    do {
      const page = pageSchema.parse(await this.call(method, { ...args, cursor }));
      for (const message of page.messages) found.set(message.ts, message);
      cursor = page.response_metadata?.next_cursor;
    } while (cursor);
    return [...found.values()].sort((a, b) => a.ts.localeCompare(b.ts));
  }

  /** Answers a command or a click, for that person's eyes only. It works where Cord has not been invited. */
  async respond(url: string, body: object): Promise<void> {
    if (!this.isSlacks(new URL(url))) throw new Rejected("The response URL is not Slack's.");
    const response = await this.fetch.call(undefined, url, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ response_type: "ephemeral", ...body }),
      redirect: "manual",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const text = await response.text();
    const waitSeconds = Number(response.headers.get("retry-after")) || 60;
    if (response.status === 429) throw new Deferred(this.runtime.clock.now() + waitSeconds * 1000);
    if (!response.ok)
      throw response.status < 500 ? new Rejected(text) : new Error(`Slack answered ${response.status}.`);
  }

  readFiles(files: AttachedFile[], signal: AbortSignal): Promise<ReadFiles> {
    const authorization = `Bearer ${this.settings.SLACK_BOT_TOKEN}`;
    const headersFor = (url: URL): Record<string, string> | undefined =>
      this.isSlacks(url) ? { authorization } : undefined;
    return readFiles(this.runtime, files, { fetch: this.fetch, headersFor, signal });
  }

  private isSlacks({ origin }: URL): boolean {
    return origin === new URL(this.settings.SLACK_API_URL).origin || /^https:\/\/(?:[\w-]+\.)*slack\.com$/.test(origin);
  }
}
