import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { type ApiUsage, costMicros, inputUsage, MODELS, PromptCache } from "./claude-billing.ts";
import { piecesOf, promptOf, turnOf } from "./claude-prompt.ts";
import { blockEvents, compose, newId, sse, thinkingAfter } from "./claude-reply.ts";
import { objection } from "./claude-rules.ts";
import { exampleResearch, type HttpFault, partsOf, type Script } from "./script.ts";

export interface ClaudeOptions {
  /** Both times are read at each request, so they can be changed while the fake runs. */
  firstTokenMs?: number;
  msPerOutputToken?: number;
  /** False leaves the thinking block out of replies. */
  thinking?: boolean;
  /** False leaves `body` and `prompt` out of `requests`. */
  keepBodies?: boolean;
  /** As cheap as can be: no bodies kept, no rules checked, no `max_tokens`, no cache and no thinking. */
  bare?: boolean;
  /** The clock by which cache entries expire. */
  now?: () => number;
}

export interface ClaudeRequest {
  node: string;
  index: number;
  body: any;
  prompt: string;
  status?: number;
  /** Why the fake refused it. A scripted fault is not a refusal. */
  rejected?: string;
  usage: ApiUsage;
  /** Billed in full once the response starts. */
  costMicros: number;
  /** By `performance.now()`. */
  startedAt: number;
  endedAt?: number;
  aborted: boolean;
}

export type FakeClaude = Awaited<ReturnType<typeof startClaude>>;

const ERROR_TYPES: Record<number, string> = {
  400: "invalid_request_error",
  401: "authentication_error",
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  504: "timeout_error",
  529: "overloaded_error",
};

function sendError(response: ServerResponse, status: number, fault: HttpFault) {
  const type = fault.type ?? ERROR_TYPES[status] ?? "api_error";
  const details = fault.errorCode ? { error_code: fault.errorCode } : undefined;
  if (fault.retryAfter !== undefined) response.setHeader("retry-after", fault.retryAfter);
  response.writeHead(status, { "content-type": "application/json" });
  const error = { type, message: fault.message ?? `Scripted ${type}`, details };
  response.end(JSON.stringify({ type: "error", error, request_id: newId("req") }));
}

/** A strict stand-in for the Messages API, whose replies are scripted. */
export async function startClaude(script: Script, options: ClaudeOptions = {}) {
  const { bare = false, now = Date.now } = options;
  const { thinking = !bare, keepBodies = !bare } = options;
  const cache = new PromptCache();

  async function answer(request: IncomingMessage, raw: Buffer, response: ServerResponse, record: ClaudeRequest) {
    const { firstTokenMs = 0, msPerOutputToken = 0 } = options;
    const gone = new AbortController();
    let dropped = false;
    response.on("close", () => {
      record.endedAt ??= performance.now();
      record.aborted = !response.writableEnded && !dropped;
      if (record.aborted) gone.abort();
    });
    const fail = (status: number, fault: HttpFault) => {
      record.status = status;
      sendError(response, status, fault);
    };
    const reject = (status: number, message: string) => {
      record.rejected = message;
      claude.rejected.push(message);
      fail(status, { message });
    };
    const pause = (ms: number) => ms > 0 && sleep(ms, undefined, { signal: gone.signal });

    try {
      if (request.url?.split("?")[0] !== "/v1/messages") return reject(404, `No route ${request.url}`);
      const body = JSON.parse(raw.toString());
      const turn = turnOf(body, gone.signal);
      Object.assign(record, { node: turn.node, index: turn.index }, keepBodies && { body, prompt: promptOf(body) });
      const key = request.headers["x-api-key"] ?? request.headers.authorization?.replace("Bearer ", "");
      if (key !== claude.apiKey) return reject(401, "invalid API key");
      if (!Object.hasOwn(MODELS, body.model)) return reject(404, `model: ${body.model}`);
      const pieces = bare ? [] : piecesOf(body);
      const problem = !bare && objection(body, pieces, String(request.headers["anthropic-version"]));
      if (problem) return reject(400, problem);
      const input = bare ? { usage: inputUsage(Math.ceil(raw.length / 4)) } : cache.use(body, pieces, now());

      const researching = /^web_(search|fetch)_\d+$/.test(body.tools?.[0]?.type ?? "");
      const parts = partsOf(await (researching ? claude.research : claude.script)(turn));
      const held = Promise.all(parts.map((part) => part.kind === "hold" && part.until));
      const fault = parts.find((part) => part.kind === "httpError");
      if (fault) return await held.then(() => fail(fault.status, fault));
      await pause(firstTokenMs);
      gone.signal.throwIfAborted();

      const thinks = thinking && body.model !== "claude-haiku-4-5" && body.thinking?.type !== "disabled";
      const maxTokens = bare ? Infinity : body.max_tokens;
      const reply = compose(parts, thinks ? thinkingAfter(pieces) : undefined, maxTokens, input.usage);
      const { content, usage, ending } = reply;
      if ("publish" in input) input.publish();
      Object.assign(record, { status: 200, usage, costMicros: costMicros(body.model, usage) });
      claude.spentMicros += record.costMicros;

      const message = { id: newId("msg"), type: "message", role: "assistant", model: body.model };
      response.writeHead(200, { "content-type": body.stream ? "text/event-stream" : "application/json" });
      if (body.stream) {
        const opening = { ...message, content: [], stop_reason: null, usage: { ...input.usage, output_tokens: 1 } };
        response.write(sse("message_start", { message: opening }) + sse("ping"));
      }
      await held;
      await pause(msPerOutputToken * usage.output_tokens);

      const last = content.length - 1;
      const events = body.stream
        ? content.map((block, index) => blockEvents(block, index, index === last ? reply.cutJson : undefined)).join("")
        : "";
      const streamFault = parts.find((part) => part.kind === "streamError");
      record.endedAt ??= performance.now();
      if (parts.some((part) => part.kind === "broken")) {
        dropped = true;
        response.write(events || "\n", () => response.destroy());
      } else if (streamFault) {
        response.end(events + sse("error", { error: { type: streamFault.type, message: "Scripted stream error" } }));
      } else if (body.stream) {
        response.end(events + sse("message_delta", { delta: ending, usage }) + sse("message_stop"));
      } else {
        response.end(JSON.stringify({ ...message, content, ...ending, usage }));
      }
    } catch (error) {
      // A malformed request or a script that throws must show in the test, and not be retried.
      if (!gone.signal.aborted) reject(400, String(error));
    }
  }

  const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    const chunks: Buffer[] = [];
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", () => {
      const blank = { node: "", index: 0, body: undefined, prompt: "", costMicros: 0, aborted: false };
      const record: ClaudeRequest = { ...blank, usage: inputUsage(0), startedAt: performance.now() };
      claude.requests.push(record);
      void answer(request, Buffer.concat(chunks), response, record);
    });
  });
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");

  const claude = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    apiKey: "sk-ant-fake-key",
    script,
    /** Replies to requests that carry `web_search` or `web_fetch` as a server tool. */
    research: exampleResearch,
    requests: [] as ClaudeRequest[],
    /** The reason for each request that was refused. */
    rejected: [] as string[],
    spentMicros: 0,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
  return claude;
}
