import { Octokit } from "@octokit/rest";
import { Rejected } from "../runtime/mirror.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { Deferred } from "../runtime/surface.ts";
import { type Priority, takeAllowance } from "./allowance.ts";

const MINUTE_MS = 60_000;
const TOKEN_USE_MS = 55 * MINUTE_MS;
const TOKEN_RETRY_MS = 10_000;
/** Of the hour's requests, optional writes leave this many for everything else. */
const KEPT_REQUESTS = 500;
/** Until when GitHub has told each installation to wait. Saved, so that other servers and the next one obey too. */
const BLOCKS = "github/blocks";

type Blocks = { read: number; write: number };

export interface RepoRef {
  id: number;
  /** `owner/name` */
  name: string;
  private: boolean;
  installation: number;
}

/**
 * One repository, for the length of one job. Spread `at` into each call to `api`. A write may carry
 * `request: { priority }`, and is `normal` without it. Calls are never resent. They throw `Deferred` when GitHub's
 * limits say to wait, `Rejected` or `Unreachable` when it says no, and anything else when the outcome is unknown.
 */
export interface Repo extends RepoRef {
  api: Octokit;
  at: { owner: string; repo: string };
}

/** What the request named is missing, has moved, or is closed to Cord. */
export class Unreachable extends Rejected {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

/** The hour's allowance has no room left at this priority. */
export class HourSpent extends Deferred {}

export async function unlessMissing<Value>(request: Promise<Value>): Promise<Value | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof Unreachable && error.status !== 403) return undefined;
    throw error;
  }
}

type Wrapper = Parameters<typeof Octokit.prototype.hook.wrap<"request">>[1];
type Send = Parameters<Wrapper>[0];
type Request = Parameters<Wrapper>[1];
type Reply = Awaited<ReturnType<Send>>;
export type HttpError = Error & { status?: number; response?: Pick<Reply, "headers"> };

function isWrite({ method, url }: Request): boolean {
  return method !== "GET" && !url.endsWith("/graphql");
}

/** Searches have a small limit of their own, which says nothing of the other requests. */
function isSearch(headers: Reply["headers"]): boolean {
  return headers["x-ratelimit-resource"] === "search";
}

/** One installation's token and limits. Nothing here waits, so a busy installation delays no other. */
export class Installation {
  private token?: { value: Promise<string>; usableUntil: number };
  /** A refused write holds up only writes, so that agents can still fetch files and a stop is still heard. */
  private readonly blockedUntil: Blocks = { read: 0, write: 0 };
  private scarceUntil = 0;

  constructor(
    private readonly id: number,
    private readonly runtime: Runtime,
    private readonly network: { baseUrl: string; fetch: typeof fetch },
    private readonly createToken: () => Promise<string>,
  ) {}

  client(signal?: AbortSignal, repositoryId?: number): Octokit {
    const { baseUrl, fetch } = this.network;
    const quiet = (): void => {};
    const log = { debug: quiet, info: quiet, warn: quiet, error: quiet };
    const api = new Octokit({ baseUrl, log, userAgent: "cord", request: { fetch, signal } });
    api.hook.wrap("request", async (send, request) => {
      await this.admit(request);
      if (!isWrite(request)) return this.authorized(send, request);
      // Left to itself, fetch would turn a redirected POST into a GET, or post into another repository.
      request.request = { ...request.request, redirect: "manual" };
      const reply = await this.authorized(send, request);
      if (reply.status < 300) return reply;
      const { location = "" } = reply.headers;
      if (location.startsWith(`${baseUrl}/repositories/${repositoryId}/`)) {
        const { body } = api.request.endpoint.parse(request);
        const renamed = await this.authorized(send, Object.assign(request, { url: location, data: body }));
        if (renamed.status < 300) return renamed;
      }
      throw new Unreachable("It has been moved.", reply.status);
    });
    return api;
  }

  private async admit(request: Request): Promise<void> {
    const priority: Priority = request.request?.priority ?? "normal";
    const { read, write } = this.withOwnBlocks(await this.runtime.records.get<Blocks>(BLOCKS, String(this.id)));
    const until = Math.max(read, isWrite(request) ? write : 0, priority === "optional" ? this.scarceUntil : 0);
    if (until > this.runtime.clock.now()) throw new Deferred(until);
    if (!isWrite(request) || request.method !== "POST") return;
    const shortage = await takeAllowance(this.runtime, this.id, priority);
    if (shortage) throw shortage.window === "hour" ? new HourSpent(shortage.until) : new Deferred(shortage.until);
  }

  private withOwnBlocks(saved: Blocks = this.blockedUntil): Blocks {
    const { read, write } = this.blockedUntil;
    return { read: Math.max(read, saved.read), write: Math.max(write, saved.write) };
  }

  private block(kind: keyof Blocks, until: number): void {
    const { records, log } = this.runtime;
    this.blockedUntil[kind] = Math.max(this.blockedUntil[kind], until);
    records
      .update<Blocks>(BLOCKS, String(this.id), (saved) => this.withOwnBlocks(saved))
      .catch((error: unknown) => log.warn({ err: error, installation: this.id }, "Could not save a rate limit"));
  }

  private async authorized(send: Send, request: Request, isRetry = false): Promise<Reply> {
    const token = this.currentToken();
    request.headers.authorization = `token ${await token}`;
    try {
      const reply = await send(request);
      const { "x-ratelimit-remaining": remaining, "x-ratelimit-reset": resetSeconds } = reply.headers;
      const isScarce = Number(remaining) < KEPT_REQUESTS && !isSearch(reply.headers);
      if (isScarce && resetSeconds) this.scarceUntil = Number(resetSeconds) * 1000;
      return reply;
    } catch (error) {
      if ((error as HttpError).status !== 401 || isRetry) throw this.explain(error as HttpError, isWrite(request));
      if (this.token?.value === token) this.token = undefined;
      return this.authorized(send, request, true);
    }
  }

  private currentToken(): Promise<string> {
    const now = this.runtime.clock.now();
    if (this.token && this.token.usableUntil > now) return this.token.value;
    const value = this.createToken().catch((error: HttpError) => {
      this.token = undefined;
      const known = this.explain(error, false);
      if (known instanceof Deferred) throw known;
      if (known instanceof Unreachable) throw new Unreachable("The app is uninstalled or suspended.", 403);
      this.runtime.log.warn({ err: error, installation: this.id }, "GitHub gave no token");
      throw new Deferred(now + TOKEN_RETRY_MS);
    });
    this.token = { value, usableUntil: now + TOKEN_USE_MS };
    return value;
  }

  private explain(error: HttpError, wasWrite: boolean): Error {
    const { status = 0, message } = error;
    const headers = error.response?.headers ?? {};
    const now = this.runtime.clock.now();
    const resetAt = headers["x-ratelimit-remaining"] === "0" ? Number(headers["x-ratelimit-reset"]) * 1000 : 0;
    const retryAt = now + Number(headers["retry-after"]) * 1000 || resetAt;
    if (status === 429 || (status === 403 && (retryAt || /rate limit/i.test(message)))) {
      const until = Math.max(retryAt || now + MINUTE_MS, now + 1000);
      if (!isSearch(headers)) this.block(wasWrite && !resetAt ? "write" : "read", until);
      return new Deferred(until);
    }
    if (status === 401) return new Deferred(now + TOKEN_RETRY_MS);
    if ([403, 404, 409, 410, 451].includes(status)) return new Unreachable(message, status);
    return status === 400 || status === 422 ? new Rejected(message) : error;
  }
}
