import { randomUUID } from "node:crypto";
import OpenAI from "openai";
import { isBlank, parseArguments, sendable, wellFormed } from "./blocks.ts";
import { streamingFetch } from "./fetch.ts";
import { NO_USAGE } from "./prices.ts";
import type { Block, Message, ModelRequest, Reply, Stop } from "./types.ts";

/** Well above what real text averages, so that only a server that ignores the output limit is cut off. */
const MAX_CHARS_PER_TOKEN = 8;

const STOPS: Record<string, Stop> = { length: "truncated", content_filter: "refused", error: "invalid" };

function toChat(message: Message): OpenAI.ChatCompletionMessageParam[] {
  const texts: string[] = [];
  const images: OpenAI.ChatCompletionContentPartImage[] = [];
  const calls: OpenAI.ChatCompletionMessageToolCall[] = [];
  const results: OpenAI.ChatCompletionToolMessageParam[] = [];
  for (const block of sendable(message)) {
    if (block.type === "text") {
      texts.push(block.text);
    } else if (block.type === "image") {
      const url = `data:${block.source.media_type};base64,${block.source.data}`;
      images.push({ type: "image_url", image_url: { url } });
    } else if (block.type === "tool_use") {
      const call = { name: block.name, arguments: JSON.stringify(block.input) };
      calls.push({ type: "function", id: block.id, function: call });
    } else if (block.type === "tool_result") {
      const content = block.is_error ? `Error: ${block.content}` : block.content;
      results.push({ role: "tool", tool_call_id: block.tool_use_id, content });
    }
  }
  const text = texts.join("\n\n");
  if (message.role === "assistant") {
    return [{ role: "assistant", content: text || null, tool_calls: calls.length ? calls : undefined }];
  }
  // Servers for text-only models often accept nothing but a string.
  const content = images.length ? [...texts.map((part) => ({ type: "text" as const, text: part })), ...images] : text;
  return content ? [...results, { role: "user", content }] : results;
}

/** Ids are Cord's own, because some servers repeat theirs or use characters that Claude refuses. */
function toBlock(call: { name: string; json: string }): Block {
  return {
    type: "tool_use",
    id: `call_${randomUUID().replaceAll("-", "")}`,
    name: call.name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed",
    input: parseArguments(call.json),
  };
}

function usageOf(usage: OpenAI.CompletionUsage): Reply["usage"] {
  const cacheReadTokens = usage.prompt_tokens_details?.cached_tokens ?? 0;
  // Some providers count reasoning in the total only.
  const outputTokens = Math.max(usage.completion_tokens ?? 0, (usage.total_tokens ?? 0) - usage.prompt_tokens);
  return { ...NO_USAGE, inputTokens: usage.prompt_tokens - cacheReadTokens, cacheReadTokens, outputTokens };
}

function jsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

async function read(
  chunks: AsyncIterable<OpenAI.ChatCompletionChunk>,
  maxTokens: number,
  sent: object,
  onStart: () => void,
): Promise<Reply> {
  const calls: { key: unknown; id?: string; name: string; json: string }[] = [];
  let text = "";
  let refusal = "";
  let chars = 0;
  let reasoningBytes = 0;
  let started = false;
  let reason: string | undefined;
  let usage = NO_USAGE;
  for await (const chunk of chunks) {
    if (!started) onStart();
    started = true;
    if (chunk.usage?.prompt_tokens) usage = usageOf(chunk.usage);
    const choice = chunk.choices?.[0];
    reason = choice?.finish_reason || reason;
    text += choice?.delta?.content ?? "";
    refusal += choice?.delta?.refusal ?? "";
    const { reasoning, reasoning_content: thought } = (choice?.delta ?? {}) as Record<string, unknown>;
    reasoningBytes += Buffer.byteLength(String(reasoning || thought || ""));
    for (const { index: key, id, function: part } of choice?.delta?.tool_calls ?? []) {
      // Some servers give every call the same index, or none, and only a new id tells them apart.
      let call = calls.findLast((known) => known.key === key);
      if (!call || (id && part?.name && id !== call.id)) {
        call = { key, id, name: "", json: "" };
        calls.push(call);
      }
      call.name ||= part?.name ?? "";
      call.json += part?.arguments ?? "";
      chars += part?.arguments?.length ?? 0;
    }
    if (text.length + chars > maxTokens * MAX_CHARS_PER_TOKEN)
      return { content: [], stop: "truncated", usage: NO_USAGE };
  }
  if (!reason) throw new Error("The reply ended early.");
  const content: Block[] = [{ type: "text", text }, ...calls.map(toBlock)];
  const stop = refusal ? "refused" : (STOPS[reason] ?? "finished");
  const reply = { content: content.filter((block) => !isBlank(block)), stop, refusal: refusal || undefined, usage };
  if (usage !== NO_USAGE || stop !== "finished") return reply;
  // A token is never smaller than a byte.
  const outputTokens = Math.min(maxTokens, jsonBytes(content) + reasoningBytes);
  return { ...reply, usageBound: { ...NO_USAGE, inputTokens: jsonBytes(sent), outputTokens } };
}

/** A chat completions endpoint. Every option that the SDK would otherwise take from the environment is given here. */
export class Compatible extends OpenAI {
  /** Some servers silently ignore the newer name, and those that need it say so. So the older one is tried first. */
  private readonly needsNewerLimit = new Set<string>();

  constructor({ baseUrl, apiKey }: { baseUrl: string; apiKey?: string }) {
    super({
      baseURL: baseUrl,
      apiKey: apiKey ?? "none",
      adminAPIKey: null,
      organization: null,
      project: null,
      webhookSecret: null,
      logLevel: "off",
      maxRetries: 0,
      fetch: streamingFetch,
    });
    // This also replaces OPENAI_CUSTOM_HEADERS, which no option turns off.
    this._options.defaultHeaders = apiKey ? {} : { Authorization: null };
  }

  /** The reply's usage is `NO_USAGE` itself when the server reported none. */
  async call(request: ModelRequest, onStart: () => void): Promise<Reply> {
    const { model, maxTokens, signal } = request;
    const newer = this.needsNewerLimit.has(model);
    const tools = request.tools.map(({ name, description, inputSchema }) => ({
      type: "function" as const,
      function: { name, description, parameters: inputSchema },
    }));
    const params: OpenAI.ChatCompletionCreateParamsStreaming = {
      model,
      messages: [{ role: "system", content: wellFormed(request.system) }, ...request.messages.flatMap(toChat)],
      tools: tools.length ? tools : undefined,
      [newer ? "max_completion_tokens" : "max_tokens"]: maxTokens,
      stream: true,
      stream_options: { include_usage: true },
    };
    try {
      // The SDK never removes its listener, so it gets a signal that lasts only as long as the call.
      const chunks = await this.chat.completions.create(params, { signal: AbortSignal.any([signal]) });
      return await read(chunks, maxTokens, params, onStart);
    } catch (error) {
      const wantsNewer = error instanceof OpenAI.BadRequestError && /use\W+max_completion_tokens/i.test(error.message);
      if (newer || !wantsNewer) throw error;
      this.needsNewerLimit.add(model);
      return this.call(request, onStart);
    }
  }
}
