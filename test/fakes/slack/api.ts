import { webMethods } from "./methods.ts";
import { APP_TOKEN, BOT_TOKEN, type Json, Refusal, type Workspace } from "./workspace.ts";

export interface Call {
  /** A Web API method, `response_url` or `file`. */
  method: string;
  args: Json;
}

export type Fault =
  | { error: string }
  | { status: number }
  | { retryAfterSeconds: number }
  | "drop"
  | "commit-then-500"
  | "commit-then-drop"
  /** Answers 500 at once, and makes the write this much later. */
  | { commitAfterMs: number };

const POST_BURST = 3;
const CALLS_PER_MINUTE: Record<string, number> = {
  "chat.update": 50,
  "chat.delete": 50,
  "chat.postEphemeral": 100,
  "conversations.info": 50,
  "conversations.history": 50,
  "conversations.replies": 50,
  "reactions.add": 50,
  "users.info": 100,
};

/** Everything the app can ask of Slack, behind one `fetch`. */
export function createApi(workspace: Workspace, rateLimits: boolean) {
  const { clock } = workspace;
  const methods = webMethods(workspace);
  const calls: Call[] = [];
  const rateLimited: Call[] = [];
  const recentMs = new Map<string, number[]>();
  const nextFaults: { method: string; fault: Fault }[] = [];
  const hooks = new Set<(call: Call) => Fault | undefined>();

  function secondsToWait({ method, args }: Call) {
    const isPost = method === "chat.postMessage";
    const [allowed, windowMs] = isPost ? [POST_BURST, POST_BURST * 1000] : [CALLS_PER_MINUTE[method], 60_000];
    if (!rateLimits || !allowed) return 0;
    const key = isPost ? args.channel : method;
    const times = (recentMs.get(key) ?? []).filter((ms) => ms > clock.now() - windowMs);
    if (times.length >= allowed) return Math.ceil((times[0]! + windowMs - clock.now()) / 1000);
    recentMs.set(key, [...times, clock.now()]);
    return 0;
  }

  function callMethod(call: Call, token: string | undefined) {
    const { method, args } = call;
    if (!Object.hasOwn(methods, method)) throw new Refusal("unknown_method", "the fake has no such method");
    if (!token) throw new Refusal("not_authed");
    if (token !== (method === "apps.connections.open" ? APP_TOKEN : BOT_TOKEN)) throw new Refusal("invalid_auth");
    const seconds = secondsToWait(call);
    if (seconds > 0) {
      rateLimited.push(call);
      return tooManyRequests(seconds);
    }
    const headers = { "x-oauth-scopes": workspace.scopes.join(",") };
    return Response.json({ ok: true, ...methods[method]!(args) }, { headers });
  }

  function respond({ args }: Call, path: string) {
    const target = workspace.responseUrls.get(path);
    if (!target || clock.now() > target.expiresAtMs) throw new Refusal("expired_url", "used after 30 minutes");
    if (target.usesLeft-- <= 0) throw new Refusal("used_url", "used more than five times");
    target.respond(args);
    return Response.json({ ok: true });
  }

  /** Without the right to read a file, Slack answers 200 with its sign-in page. */
  function download(path: string, token: string | undefined) {
    const file = workspace.files.get(path);
    if (!file) return new Response("Not found", { status: 404 });
    if (token !== BOT_TOKEN || !workspace.scopes.includes("files:read")) {
      workspace.violations.push("file: a download needs the bot token and files:read");
      return new Response("<!DOCTYPE html><title>Sign in</title>", { headers: { "content-type": "text/html" } });
    }
    const headers = { "content-type": file.mimetype, "content-length": String(file.bytes.length) };
    return new Response(Buffer.from(file.bytes), { headers });
  }

  function serve(call: Call, path: string, token: string | undefined) {
    try {
      if (call.method === "file") return download(path, token);
      return call.method === "response_url" ? respond(call, path) : callMethod(call, token);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.violation) workspace.violations.push(`${call.method}: ${error.message}: ${error.violation}`);
      return Response.json({ ok: false, error: error.message }, { status: call.method === "response_url" ? 404 : 200 });
    }
  }

  function faultFor(call: Call) {
    const index = nextFaults.findIndex(({ method }) => method === call.method);
    if (index >= 0) return nextFaults.splice(index, 1)[0]!.fault;
    return [...hooks].map((hook) => hook(call)).find(Boolean);
  }

  function misbehave(fault: Fault, commit: () => void) {
    if (typeof fault === "string") {
      if (fault !== "drop") commit();
      if (fault !== "commit-then-500") throw new TypeError("fetch failed", { cause: new Error("other side closed") });
    } else if ("error" in fault) return Response.json({ ok: false, error: fault.error });
    else if ("status" in fault) return new Response("Server error", fault);
    else if ("retryAfterSeconds" in fault) return tooManyRequests(fault.retryAfterSeconds);
    else clock.after(fault.commitAfterMs, commit);
    return new Response("Server error", { status: 500 });
  }

  async function fetch(input: string | URL | Request, init?: RequestInit): Promise<Response> {
    const request = new Request(input, init);
    const { pathname, searchParams } = new URL(request.url);
    const [, area, name] = pathname.split("/");
    const body = await request.text();
    const isJson = request.headers.get("content-type")?.includes("json");
    const args = isJson ? JSON.parse(body) : Object.fromEntries([...searchParams, ...new URLSearchParams(body)]);
    const token = request.headers.get("authorization")?.replace("Bearer ", "") ?? args.token;
    const call = { method: area === "api" ? name! : area!, args };
    calls.push(call);
    const fault = faultFor(call);
    const commit = () => serve(call, pathname, token);
    try {
      return fault ? misbehave(fault, commit) : commit();
    } finally {
      workspace.emit("change");
    }
  }

  return {
    fetch,
    calls,
    rateLimited,
    failNext(method: string, fault: Fault) {
      nextFaults.push({ method, fault });
    },
    failWhen(hook: (call: Call) => Fault | undefined) {
      hooks.add(hook);
      return () => void hooks.delete(hook);
    },
  };
}

function tooManyRequests(seconds: number) {
  return Response.json({ ok: false, error: "ratelimited" }, { status: 429, headers: { "retry-after": `${seconds}` } });
}
