import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import * as z from "zod";
import type { Runtime } from "../runtime/runtime.ts";
import { LIVE_SCRIPT, STYLE } from "./assets.ts";
import { type Html, html } from "./html.ts";
import { nodePage } from "./node-page.ts";
import { BASE, page } from "./parts.ts";
import { listPage, treePage } from "./tree-page.ts";

const TREES_LISTED = 100;
const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
};

const countSchema = z.coerce.number().int().min(1).max(1e6);

interface Reply {
  status?: number;
  type: string;
  body: string | Buffer;
  headers?: Record<string, string>;
}

/** Returns the refusal, if the request may not see the inspector. */
export type Guard = (request: IncomingMessage) => Reply | undefined;

function digest(content: string | Buffer): Buffer {
  return createHash("sha256").update(content).digest();
}

/** Another site can point its own name at this machine, but cannot make the browser send this machine's name. */
export function loopbackOnly(request: IncomingMessage): Reply | undefined {
  if (/^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i.test(request.headers.host ?? "")) return undefined;
  return { status: 403, type: "text/plain", body: "Open the inspector at localhost or 127.0.0.1.\n" };
}

/** The token is the password of HTTP's Basic scheme, so the browser asks for it and no URL holds it. */
export function tokenHolders(token: string): Guard {
  return ({ headers }) => {
    const credentials = Buffer.from(/^Basic (\S+)$/i.exec(headers.authorization ?? "")?.[1] ?? "", "base64");
    if (timingSafeEqual(digest(credentials.subarray(credentials.indexOf(":") + 1)), digest(token))) return undefined;
    return {
      status: 401,
      type: "text/plain",
      body: "Sign in with any name, and CORD_UI_TOKEN as the password.\n",
      headers: { "www-authenticate": 'Basic realm="Cord", charset="UTF-8"' },
    };
  };
}

async function findPage(runtime: Runtime, path: string, query: URLSearchParams): Promise<Html | undefined> {
  const count = (name: string): number | undefined => countSchema.safeParse(query.get(name)).data;
  if (path === "" || path === "/") return listPage(runtime, count("limit") ?? TREES_LISTED);
  const [, treeId, nodeId] = /^\/trees\/(\w+)(?:\/nodes\/(\d+))?$/.exec(path) ?? [];
  const tree = treeId === undefined ? undefined : await runtime.tree(treeId);
  if (!tree || nodeId === undefined) return tree && treePage(runtime, tree);
  const node = tree.find(Number(nodeId));
  return node && nodePage(runtime, tree, node, Math.min(node.attempts, count("attempt") ?? Infinity));
}

async function answer(runtime: Runtime, method: string, path: string, query: URLSearchParams): Promise<Reply> {
  if (method !== "GET" && method !== "HEAD") {
    return { status: 405, type: "text/plain", body: "The inspector is read-only.\n", headers: { allow: "GET, HEAD" } };
  }
  if (path === "/style.css") return { type: "text/css", body: STYLE };
  if (path === "/live.js") return { type: "text/javascript", body: LIVE_SCRIPT };
  const [, type, blob] = /^\/(image\/(?:png|jpeg|gif|webp))\/([0-9a-f]{64})$/.exec(path) ?? [];
  const image = blob && (await runtime.blobs.get(blob).catch(() => undefined));
  if (type && image) return { type, body: image };
  const found = await findPage(runtime, path, query);
  if (found) return { type: "text/html", body: found.markup };
  const missing = html`<h1>Not found</h1><p>It may have been pruned. <a href="${BASE}">See all trees</a>.</p>`;
  return { status: 404, type: "text/html", body: page("Not found", [], missing).markup };
}

/** Serves everything under /ui, and returns whether the request was for that. It only ever reads the database. */
export async function serveInspector(
  runtime: Runtime,
  guard: Guard,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<boolean> {
  const [path = "", query] = (request.url ?? "").split("?");
  if (path !== BASE && !path.startsWith(`${BASE}/`)) return false;
  const reply =
    guard(request) ??
    (await answer(runtime, request.method ?? "", path.slice(BASE.length), new URLSearchParams(query)));
  const etag = `"${digest(reply.body).toString("base64url")}"`;
  const status = reply.status ?? (request.headers["if-none-match"] === etag ? 304 : 200);
  const type = typeof reply.body === "string" ? `${reply.type}; charset=utf-8` : reply.type;
  response.writeHead(status, { ...HEADERS, ...reply.headers, etag, "content-type": type }).end(reply.body);
  return true;
}
