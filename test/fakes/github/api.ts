// A request's way through: the description, faults, authentication, permissions, limits, then its route.
import { createHash } from "node:crypto";
import { checkJwt, grants } from "./app-routes.ts";
import { type Call, Reply, reaches, redirect } from "./call.ts";
import { answerQuery } from "./graphql.ts";
import { routes } from "./routes.ts";
import { check } from "./spec.ts";
import { issueUrl } from "./views.ts";
import { APP, found, fullName, type Installation, Refusal, same, type World } from "./world.ts";

export type LoggedRequest = {
  /** Such as `issues/create-comment`; else `graphql`, `download` or `unknown`. */
  operation: string;
  method: string;
  path: string;
  body: any;
  installation?: number;
  isWrite: boolean;
  at: number;
  /** Zero until answered, and for a dropped connection. */
  status: number;
};

export type Fault = {
  /** 502 unless given. With `retryAfterSeconds`, 403. */
  status?: number;
  message?: string;
  retryAfterSeconds?: number;
  /** Drop the connection instead of answering. */
  drop?: boolean;
  /** The request takes effect all the same: at once for 0, else this much later. */
  commitAfterMs?: number;
};

type Incoming = { method: string; url: URL; headers: Headers; text: string };

const SECONDARY_LIMIT = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.";
const createsContent = /^(issues\/(create|add-sub-issue|add-blocked-by)|pulls\/create|reactions\/create)/;
const linksIssues = /sub-issue|get-parent|dependenc/;
const refused = ({ status, message, details }: Refusal) =>
  new Reply(status, { message, errors: details.errors, status: String(status) }, details.headers);

export class Api {
  requests: LoggedRequest[] = [];
  violations: string[] = [];
  /** Requests refused for passing a limit on content creation. Injected faults are not among them. */
  limitsHit: LoggedRequest[] = [];
  faults: ((request: LoggedRequest) => Fault | undefined)[] = [];
  latencyMs = 0;
  #world: World;
  #changed: () => void;
  #expectsDenials: boolean;

  constructor(world: World, changed: () => void, expectsDenials: boolean) {
    this.#world = world;
    this.#changed = changed;
    this.#expectsDenials = expectsDenials;
  }

  /** Nothing means that the connection drops. */
  async handle(incoming: Incoming) {
    const { clock } = this.#world.settings;
    if (this.latencyMs) await new Promise<void>((resolve) => clock.after(this.latencyMs, resolve));
    const { request, perform } = this.#prepare(incoming);
    this.requests.push(request);
    const commit = () => {
      try {
        const result = perform();
        return result instanceof Reply ? result : new Reply(result === undefined ? 204 : 200, result);
      } catch (error) {
        if (error instanceof Refusal) return refused(error);
        return refused(this.#violate(request, 500, String(error)));
      }
    };
    const fault = this.faults.reduce<Fault | undefined>((chosen, hook) => chosen ?? hook(request), undefined);
    if (fault?.commitAfterMs === 0) commit();
    if (fault?.commitAfterMs)
      clock.after(fault.commitAfterMs, () => {
        commit();
        this.#changed();
      });
    const response = fault?.drop ? undefined : encode(incoming, fault ? failure(fault) : commit());
    request.status = response?.status ?? 0;
    this.#changed();
    return response;
  }

  #violate(request: LoggedRequest, status: number, problem: string) {
    this.violations.push(`${request.method} ${request.path}: ${problem}`);
    return new Refusal(status, problem);
  }

  #prepare({ method, url, headers, text }: Incoming) {
    const world = this.#world;
    // GitHub's redirects name a repository by id, a form that its description leaves out.
    const path = url.pathname.replace(/^\/api(\/v3)?/, "").replace(/^\/repositories\/(\d+)/, (_, id) => {
      const repo = world.repos.find((candidate) => candidate.id === Number(id));
      return `/repos/${repo ? fullName(repo) : "-/-"}`;
    });
    const body = parseJson(text);
    const credential = headers.get("authorization")?.split(" ")[1] ?? "";
    const checked = check(method, path, url.searchParams, body);
    const isDownload = /^\/(signed|user-attachments)\//.test(path);
    const operation = checked?.id ?? (path === "/graphql" ? "graphql" : isDownload ? "download" : "unknown");
    const request: LoggedRequest = {
      operation,
      method,
      path: path + url.search,
      body,
      installation: world.tokens.get(credential)?.installation.id,
      isWrite: method !== "GET" && !/^(graphql|apps\/)/.test(operation),
      at: world.settings.clock.now(),
      status: 0,
    };
    const perform = () => {
      if (isDownload) return this.#download(path);
      if (operation === "graphql")
        return answerQuery(world, this.#token(credential), body, (problem) => this.#violate(request, 200, problem));
      if (!checked) throw this.#violate(request, 404, "GitHub has no such route, or the fake does not implement it");
      if (checked.errors.length) throw this.#violate(request, 422, checked.errors.join("; "));
      const call = { ...checked, world, login: APP.bot, url, body, accept: headers.get("accept") ?? "" };
      return this.#route(request, call as unknown as Call, credential);
    };
    return { request, perform };
  }

  #token(credential: string) {
    const token = this.#world.tokens.get(credential);
    if (!token || token.expiresAt <= this.#world.now() || token.installation.removed)
      throw new Refusal(401, "Bad credentials");
    return token;
  }

  #route(request: LoggedRequest, call: Call, credential: string) {
    const { world, params } = call;
    const [needs, handle] = routes[request.operation]!;
    if (needs === "jwt") checkJwt(world, credential);
    else if (needs !== "none") call.token = this.#token(credential);
    found(world.settings.subIssues || !linksIssues.test(request.operation));
    const moved = params.repo && this.#locate(request, call);
    if (moved) return redirect(moved, request.isWrite ? 307 : 301);
    const permission = needs === "issues" && call.issue?.pull ? "pull_requests" : needs;
    const level = request.isWrite ? "write" : "read";
    if (call.token && !grants(call.token.permissions, permission, level)) {
      if (!this.#expectsDenials) this.#violate(request, 403, `app.yml or the token lacks ${permission}: ${level}`);
      throw new Refusal(403, "Resource not accessible by integration");
    }
    if (request.isWrite && call.repo.archived) throw new Refusal(403, "Repository was archived so is read-only.");
    if (world.settings.rateLimits && createsContent.test(request.operation))
      this.#count(request, call.token.installation);
    return handle(call);
  }

  /** Fills in the call's repository and issue, or returns the URL that they moved to. */
  #locate(request: LoggedRequest, call: Call) {
    const { world, params, token } = call;
    const name = `${params.owner}/${params.repo}`;
    const current = world.repos.find((repo) => same(fullName(repo), name));
    const repo = found(current ?? world.repos.find(({ formerNames }) => formerNames.some((old) => same(old, name))));
    found(token ? reaches(token, repo) || !repo.private : !repo.installation.removed);
    if (request.isWrite && !reaches(token, repo)) throw new Refusal(403, "Resource not accessible by integration");
    if (!current)
      return world.settings.url + request.path.replace(/^\/repos\/[^/]+\/[^/?]+/, `/repositories/${repo.id}`);
    call.repo = repo;
    const number = params.issue_number ?? params.pull_number;
    if (number === undefined) return undefined;
    call.issue = found(repo.issues[number - 1]);
    found(call.issue.pull || !params.pull_number);
    if (call.issue.deleted) throw new Refusal(410, "This issue was deleted");
    const { movedTo } = call.issue;
    if (movedTo) found(reaches(token, movedTo.repo));
    return movedTo && request.path.replace(/^.*?\/issues\/\d+/, issueUrl(world, movedTo));
  }

  #count(request: LoggedRequest, { creationTimes }: Installation) {
    const now = this.#world.settings.clock.now();
    const freeAt = (limit: number, windowMs: number) => (creationTimes.at(-limit) ?? -Infinity) + windowMs;
    const waitMs = Math.max(freeAt(80, 60_000), freeAt(500, 3_600_000)) - now;
    if (waitMs > 0) {
      this.limitsHit.push(request);
      throw new Refusal(403, SECONDARY_LIMIT, { headers: { "retry-after": String(Math.ceil(waitMs / 1000)) } });
    }
    creationTimes.push(now);
  }

  /** No token opens a private repository's attachment; only a signed link does. */
  #download(path: string) {
    const world = this.#world;
    const attachment = world.attachments.get(path);
    if (attachment?.repo.private === false) return redirect(world.signedUrl("file", attachment.bytes, attachment.type));
    const file = found(world.downloads.get(path));
    found(file.expiresAt > world.now());
    return new Reply(200, file.bytes, { "content-type": file.type });
  }
}

function parseJson(text: string) {
  try {
    return JSON.parse(text || "{}");
  } catch {
    // No schema accepts a string, so this becomes a violation.
    return text;
  }
}

function failure({ status, message, retryAfterSeconds }: Fault) {
  if (retryAfterSeconds === undefined) return refused(new Refusal(status ?? 502, message ?? "Server Error"));
  const headers = { "retry-after": String(retryAfterSeconds) };
  return refused(new Refusal(status ?? 403, message ?? SECONDARY_LIMIT, { headers }));
}

function encode(incoming: Incoming, { status, body, headers }: Reply) {
  if (body === undefined) return { status, headers, bytes: undefined };
  const bytes = body instanceof Uint8Array ? body : Buffer.from(JSON.stringify(body));
  const all = { "content-type": "application/json; charset=utf-8", ...headers };
  if (incoming.method !== "GET" || status !== 200) return { status, headers: all, bytes };
  const etag = `W/"${createHash("sha1").update(bytes).digest("hex")}"`;
  if (incoming.headers.get("if-none-match") === etag) return { status: 304, headers: { etag }, bytes: undefined };
  return { status, headers: { ...all, etag, "content-length": String(bytes.length) }, bytes };
}
