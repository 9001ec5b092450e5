import * as http from "node:http";
import * as https from "node:https";

const SILENCE_LIMIT_MS = 300_000;

/**
 * As much of `fetch` as the SDKs need to stream a reply. They accept any async iterable as a body, and leaving out
 * web streams saves much of a call's CPU time. Node's default agents keep connections alive.
 */
export function streamingFetch(url: string | URL | Request, init: RequestInit = {}): Promise<Response> {
  const { request } = String(url).startsWith("https:") ? https : http;
  const { method, signal } = init;
  return new Promise((resolve, reject) => {
    const headers = Object.fromEntries(init.headers as Headers);
    signal?.throwIfAborted();
    const outgoing = request(String(url), { method, headers, timeout: SILENCE_LIMIT_MS });
    // The SDKs make a signal for each request, so nothing has to remove this.
    signal?.addEventListener("abort", () => outgoing.destroy(signal.reason));
    outgoing.on("timeout", () => outgoing.destroy(new Error("The server has been silent for five minutes.")));
    outgoing.on("error", reject);
    outgoing.on("response", (incoming) => {
      const status = incoming.statusCode ?? 0;
      try {
        // Only an error has its headers read, and its body read with `text()`, which needs a real stream.
        resolve(
          status === 200
            ? Object.defineProperty(new Response(), "body", { value: incoming })
            : new Response(incoming, { status, headers: incoming.headers as Record<string, string> }),
        );
      } catch (error) {
        incoming.destroy();
        reject(error);
      }
    });
    outgoing.end(init.body);
  });
}
