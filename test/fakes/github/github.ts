/**
 * A strict, stateful GitHub.
 *
 *   const github = await startGitHub();         // on loopback; give the server `github.env`
 *   github.deliverTo(`${server}/api/github/webhooks`);
 *   const repo = github.addRepo("acme/api", { files: { "README.md": "Hello" } });
 *   const issue = await repo.as("maintainer").openIssue({ title: "Migrate?", labels: ["cord"] });
 *   const question = await github.until(() => issue.comments.find(({ author }) => author === github.bot));
 *   await repo.as("maintainer").comment(issue, "2");
 *   expect(github.violations).toEqual([]);
 *   await github.close();
 *
 * State     Issues and comments are live objects (world.ts). `render(issue)` and `mentions(body)` are in text.ts.
 *           A repository is private, and each owner has one installation. `admin`, `maintainer` and `teammate` may
 *           write, `reader` may read, any other login is an outsider, and one ending in `[bot]` is a bot.
 * People    `repo.as(login)` has the actions in people.ts. Each resolves when its webhooks are answered.
 * Webhooks  `github.webhooks`: `hold`, `drop`, `duplicate`, `resume(reorder?)`, `redeliver`, `fate`, `settled`,
 *           `deliveries`. The app's own writes come back too. Subscriptions and permissions are those of app.yml.
 * Faults    `failNext("issues/create", fault)`, or push a hook onto `faults`. A fault is `{ status: 500 }`,
 *           `{ retryAfterSeconds: 60 }`, `{ drop: true }`, `{ commitAfterMs: 0 }` (done, then 502) or
 *           `{ commitAfterMs: 5000 }` (502, done later).
 * Records   `requests`, `limitsHit`, and `violations`: requests that break GitHub's description, lack a permission,
 *           or use a route that is not in routes.ts.
 * Time      `advance(ms)` moves the fake's clock, which expires tokens and frees limits.
 * No socket `createGitHub({ clock, send })` is the same fake behind `github.fetch`. Ids depend only on what was done.
 */
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { parse } from "yaml";
import { Api, type Fault, type LoggedRequest } from "./api.ts";
import { privateKey } from "./app-routes.ts";
import type { Reply } from "./call.ts";
import type { Files } from "./git.ts";
import { person } from "./people.ts";
import { render } from "./text.ts";
import { type Sender, Webhooks } from "./webhooks.ts";
import { APP, type Clock, liveIssues, type Repo, type Settings, World } from "./world.ts";

export type GitHubOptions = Partial<Settings> & { send?: Sender; latencyMs?: number };
export type RepoOptions = Partial<Pick<Repo, "private" | "defaultBranch" | "members">> & { files?: Files };
export type GitHub = ReturnType<typeof createGitHub>;
export type Repository = ReturnType<GitHub["addRepo"]>;

const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, run) {
    const timer = setTimeout(run, ms);
    return () => clearTimeout(timer);
  },
};

/** A clock that can also jump ahead, running the timers that it passes. */
export function skippable(base: Clock) {
  let skippedMs = 0;
  const timers = new Set<{ dueAt: number; run: () => void; cancel: () => void }>();
  const now = () => base.now() + skippedMs;
  const after = (ms: number, run: () => void) => {
    const cancel = () => {
      timers.delete(timer);
      stop();
    };
    const fire = () => {
      cancel();
      run();
    };
    const timer = { dueAt: now() + ms, run: fire, cancel };
    const stop = base.after(ms, fire);
    timers.add(timer);
    return cancel;
  };
  const advance = (ms: number) => {
    skippedMs += ms;
    for (const timer of [...timers].sort((a, b) => a.dueAt - b.dueAt)) if (timer.dueAt <= now()) timer.run();
  };
  const cancelAll = () => {
    for (const timer of timers) timer.cancel();
  };
  return { now, after, advance, cancelAll };
}

function manifest() {
  const file = new URL("../../../app.yml", import.meta.url);
  if (existsSync(file)) return parse(readFileSync(file, "utf8"));
  return { default_permissions: { issues: "write", contents: "read" }, default_events: ["issues", "issue_comment"] };
}

export function createGitHub(options: GitHubOptions = {}) {
  const { default_permissions, default_events } = manifest();
  const clock = skippable(options.clock ?? systemClock);
  const world = new World({
    url: options.url ?? "https://github.test",
    permissions: options.permissions ?? default_permissions,
    events: options.events ?? default_events,
    subIssues: options.subIssues ?? true,
    rateLimits: options.rateLimits ?? true,
    clock,
  });
  const { url } = world.settings;
  const watchers = new Set<() => void>();
  const notify = () => {
    for (const watcher of watchers) watcher();
  };
  const webhooks = new Webhooks(world, notify);
  webhooks.sender = options.send;
  const flush = (together?: boolean) => {
    const sent = webhooks.flush(together);
    notify();
    return sent;
  };
  const api = new Api(world, flush, options.permissions !== undefined);
  api.latencyMs = options.latencyMs ?? 0;

  async function fakeFetch(input: string | URL | Request, init?: RequestInit): Promise<Response> {
    const request = new Request(input, init);
    request.signal.throwIfAborted();
    if (!request.url.startsWith(`${url}/`)) throw new TypeError(`fetch failed: ${request.url} is not the fake GitHub`);
    const { method, headers, redirect, signal } = request;
    const body = await request.text();
    const reply = await api.handle({ method, headers, url: new URL(request.url), text: body });
    signal.throwIfAborted();
    if (!reply) throw new TypeError("fetch failed", { cause: new Error("other side closed") });
    const location = (reply.headers as Reply["headers"]).location;
    if (location && redirect === "error")
      throw new TypeError("fetch failed", { cause: new Error("unexpected redirect") });
    if (location && redirect === "follow") return fakeFetch(location, { method, headers, signal, body: body || null });
    return Object.defineProperty(new Response(reply.bytes, reply), "url", { value: request.url });
  }

  const describe = () =>
    [
      ...world.repos.flatMap(liveIssues).map(render),
      ...api.violations.map((violation) => `Violation: ${violation}`),
      ...api.requests.slice(-10).map(({ method, path, status }) => `Request: ${method} ${path} ${status}`),
      ...webhooks.deliveries.slice(-10).map(({ name, statuses }) => `Webhook: ${name} [${statuses}]`),
    ].join("\n\n");

  return {
    url,
    bot: APP.bot,
    env: { APP_ID: String(APP.id), PRIVATE_KEY: privateKey(), WEBHOOK_SECRET: APP.secret, GITHUB_API_URL: url },
    fetch: fakeFetch,
    settings: world.settings,
    webhooks,
    requests: api.requests,
    violations: api.violations,
    limitsHit: api.limitsHit,
    faults: api.faults,
    now: clock.now,
    advance: clock.advance,
    describe,
    close: async () => clock.cancelAll(),

    /** With `files: {}` the repository is empty: it has no commit. */
    addRepo(name = "acme/api", { files = { "README.md": "# API\n" }, ...details }: RepoOptions = {}) {
      const repo = world.addRepo(name, details);
      if (Object.keys(files).length) {
        const first = repo.git.commitFiles(undefined, files, { message: "Start", author: "admin", at: world.now() });
        repo.git.refs.set(`heads/${repo.defaultBranch}`, first.sha);
      }
      return Object.assign(repo, {
        as: (login: string) => person(world, repo, login, flush),
        issue: (number: number) => repo.issues[number - 1]!,
        /** A file's bytes and mode on a branch or at a commit. */
        file(path: string, ref = repo.defaultBranch) {
          const entry = repo.git.filesOf(repo.git.resolve(ref)).get(path);
          return entry && { mode: entry.mode, bytes: repo.git.blobs.get(entry.sha)! };
        },
        /** Uploads a file as dragging it into a comment does, and returns its URL. */
        attach(fileName: string, content: string | Uint8Array, type: string) {
          const id = world.nextId();
          const place = type.startsWith("image/")
            ? `assets/00000000-0000-4000-8000-00${id}`
            : `files/${id}/${encodeURIComponent(fileName)}`;
          world.attachments.set(`/user-attachments/${place}`, { repo, type, bytes: Buffer.from(content) });
          return `${url}/user-attachments/${place}`;
        },
      });
    },

    deliverTo(target: string) {
      webhooks.sender = async (request) => {
        const response = await fetch(target, { method: "POST", ...request, signal: AbortSignal.timeout(10_000) });
        await response.arrayBuffer();
        return response.status;
      };
    },

    /** Fails the next request that has this operation id, or passes this test. */
    failNext(match: string | ((request: LoggedRequest) => boolean), fault: Fault, times = 1) {
      let left = times;
      const matches = typeof match === "string" ? ({ operation }: LoggedRequest) => operation === match : match;
      api.faults.push((request) => (matches(request) && left-- > 0 ? fault : undefined));
    },

    /** The condition's first truthy value. It is tried after each change to the fake; throwing counts as not yet. */
    until<T>(condition: () => T, timeoutMs = 20_000) {
      const failure = new Error();
      return new Promise<NonNullable<T>>((resolve, reject) => {
        const timer = setTimeout(() => {
          watchers.delete(watcher);
          failure.message = `Waited ${timeoutMs} ms for ${condition}\n\n${describe()}`;
          reject(failure);
        }, timeoutMs);
        const watcher = () => {
          try {
            const value = condition();
            if (!value) return;
            clearTimeout(timer);
            watchers.delete(watcher);
            resolve(value);
          } catch (error) {
            failure.cause = error;
          }
        };
        watchers.add(watcher);
        watcher();
      });
    },
  };
}

export async function startGitHub(options: Omit<GitHubOptions, "url"> = {}): Promise<GitHub> {
  const server = createServer();
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const github = createGitHub({ ...options, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` });
  server.keepAliveTimeout = 0;
  server.on("request", async (request, response) => {
    try {
      const { method, headers } = request as { method: string; headers: any };
      const body = (await text(request)) || null;
      const reply = await github.fetch(github.url + request.url, { method, headers, body, redirect: "manual" });
      response.writeHead(reply.status, Object.fromEntries(reply.headers)).end(Buffer.from(await reply.arrayBuffer()));
    } catch {
      response.destroy();
    }
  });
  return {
    ...github,
    async close() {
      await github.close();
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
