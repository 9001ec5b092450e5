import { createHmac, randomUUID } from "node:crypto";
import { createServer, type Server } from "node:http";
import { buffer } from "node:stream/consumers";
import { WebSocketServer } from "ws";
import type { Envelope } from "./delivery.ts";
import { APP_ID, type Json, SIGNING_SECRET } from "./workspace.ts";

/** Serves a `fetch` function over HTTP. When it rejects, the connection is dropped. */
export function serveFetch(handle: (url: string, init: RequestInit) => Promise<Response>) {
  return createServer(async (request, response) => {
    try {
      const body = await buffer(request);
      const init = { method: request.method, headers: request.headers as Json, body: body.length ? body : undefined };
      const answer = await handle(`http://${request.headers.host}${request.url}`, init);
      response
        .writeHead(answer.status, Object.fromEntries(answer.headers))
        .end(Buffer.from(await answer.arrayBuffer()));
    } catch {
      response.destroy();
    }
  });
}

export async function sendSigned(url: string, { type, payload, retryNum }: Envelope): Promise<Json | undefined> {
  const isEvent = type === "events_api";
  const form = type === "interactive" ? { payload: JSON.stringify(payload) } : payload;
  const body = isEvent ? JSON.stringify(payload) : new URLSearchParams(form).toString();
  // Bolt checks the signature's age against the real time, whatever clock the fake runs on.
  const seconds = String(Math.floor(Date.now() / 1000));
  const headers = {
    "content-type": isEvent ? "application/json" : "application/x-www-form-urlencoded",
    "x-slack-request-timestamp": seconds,
    "x-slack-signature": `v0=${createHmac("sha256", SIGNING_SECRET).update(`v0:${seconds}:${body}`).digest("hex")}`,
    ...(retryNum > 0 && { "x-slack-retry-num": String(retryNum), "x-slack-retry-reason": "http_timeout" }),
  };
  const response = await fetch(url, { method: "POST", headers, body });
  const text = await response.text();
  if (!response.ok) throw new Error(`The app answered ${response.status}.`);
  if (!text) return undefined;
  return response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : { text };
}

/** Socket Mode: each envelope goes to one of the open connections, in turn. */
export function acceptSockets(server: Server, onChange: () => void) {
  const sockets = new WebSocketServer({ server, path: "/link", closeTimeout: 500 });
  const awaited = new Map<string, { socket: unknown; resolve(body?: Json): void; reject(error: Error): void }>();
  const open: any[] = [];
  let turn = 0;

  sockets.on("connection", (socket) => {
    open.push(socket);
    socket.on("error", () => socket.terminate());
    socket.on("message", (data) => {
      const { envelope_id, payload = {} } = JSON.parse(String(data));
      awaited.get(envelope_id)?.resolve(Object.keys(payload).length > 0 ? payload : undefined);
      awaited.delete(envelope_id);
    });
    socket.on("close", () => {
      if (open.includes(socket)) open.splice(open.indexOf(socket), 1);
      for (const each of awaited.values()) if (each.socket === socket) each.reject(new Error("The socket closed."));
      onChange();
    });
    socket.send(JSON.stringify({ type: "hello", num_connections: open.length, connection_info: { app_id: APP_ID } }));
    onChange();
  });

  return {
    count: () => open.length,

    send({ type, payload, retryNum }: Envelope) {
      return new Promise<Json | undefined>((resolve, reject) => {
        const socket = open[turn++ % open.length];
        if (!socket) throw new Error("The app has no open socket.");
        const envelope_id = randomUUID();
        awaited.set(envelope_id, { socket, resolve, reject });
        const isEvent = type === "events_api";
        const retry = isEvent && { retry_attempt: retryNum, retry_reason: retryNum > 0 ? "timeout" : "" };
        socket.send(JSON.stringify({ envelope_id, type, payload, accepts_response_payload: !isEvent, ...retry }));
      });
    },

    /** Asks the app to reconnect, as Slack does every few hours. Returns the function that closes the old sockets. */
    retire() {
      const old = open.splice(0);
      for (const socket of old) socket.send(JSON.stringify({ type: "disconnect", reason: "refresh_requested" }));
      return () => {
        for (const socket of old) socket.close();
      };
    },

    async close() {
      const closed = [...sockets.clients].map((socket) => new Promise((done) => socket.on("close", done).close(1001)));
      await Promise.all(closed);
    },

    cut() {
      open.length = 0;
      for (const socket of sockets.clients) socket.terminate();
    },
  };
}
