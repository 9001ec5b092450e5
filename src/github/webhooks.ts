import type { IncomingMessage } from "node:http";
import { createNodeMiddleware, Webhooks as Receiver } from "@octokit/webhooks";
import readBody from "raw-body";
import type { ServedSurface } from "../runtime/surface.ts";
import type { App } from "./app.ts";
import { fromWebhook, stored } from "./events.ts";

export const WEBHOOK_PATH = "/api/github/webhooks";
/** Room for an issue, a comment and its earlier text, each at GitHub's limit in any script. */
export const MAX_PAYLOAD_BYTES = 2 * 1024 * 1024;
/** After nine seconds the middleware would acknowledge an event that is not saved yet. */
const HANG_UP_MS = 8_000;

interface Delivery {
  id: string;
  name: string;
  payload: unknown;
}

export interface Webhooks extends Required<Pick<ServedSurface, "route" | "start" | "stop">> {
  /** Takes a webhook whose signature needs no checking. It is saved when this resolves. */
  receive(delivery: Delivery): Promise<void>;
}

export async function receiveWebhooks({ runtime, settings }: App): Promise<Webhooks> {
  async function receive({ id, name, payload }: Delivery): Promise<void> {
    const event = fromWebhook(name, payload);
    if (event) await runtime.receive("github", stored(event, id));
  }
  // Probot receives with the same library, but builds an API client for each webhook.
  const receiver = new Receiver({ secret: settings.secret });
  receiver.onAny(receive);
  const middleware = createNodeMiddleware(receiver, { path: WEBHOOK_PATH, log: runtime.log });
  const proxy = settings.proxyUrl ? await proxyFrom(settings.proxyUrl) : undefined;

  /** The proxy's deliveries are checked against the secret like any other. */
  async function proxyFrom(source: string): Promise<{ start(): Promise<unknown>; stop(): Promise<void> }> {
    const { SmeeClient } = await import("smee-client");
    const log = (message: unknown): void => runtime.log.debug(`Webhook proxy: ${message}`);
    async function deliver(_target: unknown, init?: RequestInit): Promise<Response> {
      const header = (name: string): string => new Headers(init?.headers).get(name) ?? "";
      const delivery = {
        id: header("x-github-delivery"),
        name: header("x-github-event"),
        signature: header("x-hub-signature-256"),
        payload: String(init?.body),
      };
      await receiver.verifyAndReceive(delivery).catch((error) => runtime.log.error(error));
      return new Response();
    }
    const fetch: typeof globalThis.fetch = (url, init) =>
      init?.method === "POST" ? deliver(url, init) : globalThis.fetch(url, init);
    return new SmeeClient({
      source,
      target: `http://localhost${WEBHOOK_PATH}`,
      fetch,
      logger: { info: log, error: log },
    });
  }

  return {
    receive,
    async route(request, response) {
      if (request.url?.split("?", 1)[0]?.replace(/\/$/, "") !== WEBHOOK_PATH) return false;
      const body = await bodyOf(request);
      if (body === undefined) {
        response.writeHead(413, { connection: "close" }).end(`A webhook can be at most ${MAX_PAYLOAD_BYTES} bytes.\n`);
        return true;
      }
      const cancel = runtime.clock.after(HANG_UP_MS, () => response.destroy());
      await middleware(Object.assign(request, { body }), response).finally(cancel);
      return true;
    },
    async start() {
      proxy?.start().catch((error) => runtime.log.warn({ err: error }, "Could not reach WEBHOOK_PROXY_URL"));
    },
    stop: async () => proxy?.stop(),
  };
}

async function bodyOf(request: IncomingMessage): Promise<string | undefined> {
  const length = request.headers["content-length"];
  const bytes = await readBody(request, { length, limit: MAX_PAYLOAD_BYTES }).catch((error) => {
    if (error.status !== 413) throw error;
  });
  return bytes?.toString();
}
