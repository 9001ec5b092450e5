import { type Anthropic, BaseAnthropic, type ClientOptions } from "@anthropic-ai/sdk";
import { isBlank, parseArguments, sendable, wellFormed } from "./blocks.ts";
import { streamingFetch } from "./fetch.ts";
import type { Block, Message, ModelRequest, Reply, Stop, Usage } from "./types.ts";

export interface ClaudeSettings {
  apiKey: string;
  baseUrl?: string;
}

export interface ClaudeReply {
  content: Anthropic.ContentBlock[];
  stop: Stop;
  refusal?: string;
  usage: Usage;
}

const BREAKPOINT = { type: "ephemeral" } as const;

const STOPS: Record<Anthropic.StopReason, Stop> = {
  end_turn: "finished",
  stop_sequence: "finished",
  tool_use: "finished",
  pause_turn: "paused",
  max_tokens: "truncated",
  model_context_window_exceeded: "overflow",
  refusal: "refused",
  schema_enforcement_failed: "invalid",
};

/**
 * The base client leaves the rest of the API out of the build. Every option that the SDK would otherwise take from the
 * environment is given here.
 */
export class Claude extends BaseAnthropic {
  constructor({ apiKey, baseUrl }: ClaudeSettings) {
    super({
      apiKey,
      baseURL: baseUrl ?? null,
      webhookKey: null,
      logLevel: "off",
      openTelemetry: false,
      maxRetries: 0,
      fetch: streamingFetch,
      streamIdleTimeout: null,
    });
    // No option turns ANTHROPIC_CUSTOM_HEADERS off.
    (this as unknown as { _options: ClientOptions })._options.defaultHeaders = undefined;
  }

  async reply(request: ModelRequest, onStart: () => void): Promise<Reply> {
    const system = wellFormed(request.system);
    const params = {
      model: request.model,
      max_tokens: request.maxTokens,
      system: system.trim() ? [{ type: "text" as const, text: system, cache_control: BREAKPOINT }] : undefined,
      tools: request.tools.map(({ name, description, inputSchema }) => ({
        name,
        description: wellFormed(description),
        input_schema: inputSchema as Anthropic.Tool.InputSchema,
      })),
      messages: request.messages.map(toParam),
    };
    const reply = await this.stream(params, request.signal, onStart);
    return { ...reply, content: reply.content.flatMap(toBlocks) };
  }

  /** Reads raw events: the SDK's helper is slower, and makes plausible input out of a call that was cut short. */
  async stream(
    params: Anthropic.MessageCreateParamsNonStreaming,
    signal: AbortSignal,
    onStart: () => void,
  ): Promise<ClaudeReply> {
    const content: Anthropic.ContentBlock[] = [];
    const json: string[] = [];
    let opening: Anthropic.Usage | undefined;
    let ending: Anthropic.RawMessageDeltaEvent | undefined;
    let whole = false;
    const options = { body: { ...params, stream: true }, stream: true, signal };
    for await (const event of await this.post<AsyncIterable<Anthropic.RawMessageStreamEvent>>(
      "/v1/messages",
      options,
    )) {
      if (event.type === "message_start") {
        opening = event.message.usage;
        onStart();
      } else if (event.type === "content_block_start") {
        content[event.index] = event.content_block;
      } else if (event.type === "content_block_delta") {
        if (event.delta.type === "input_json_delta")
          json[event.index] = (json[event.index] ?? "") + event.delta.partial_json;
        else extend(content[event.index], event.delta);
      } else if (event.type === "message_delta") {
        ending = event;
      } else if (event.type === "message_stop") {
        whole = true;
      }
    }
    if (!whole || !ending) throw new Error("The reply ended early.");

    const { stop_reason: reason, stop_details: details } = ending.delta;
    return {
      content: content.map((block, index) => (json[index] ? { ...block, input: parseArguments(json[index]) } : block)),
      stop: (reason && STOPS[reason]) ?? "invalid",
      refusal: details?.explanation ?? details?.category ?? undefined,
      usage: usageOf(opening, ending.usage),
    };
  }
}

/** The counts in `message_delta` are cumulative, and the opening's stand for those that it leaves out. */
function usageOf(opening: Anthropic.Usage | undefined, final: Anthropic.MessageDeltaUsage): Usage {
  return {
    inputTokens: final.input_tokens ?? opening?.input_tokens ?? 0,
    cacheReadTokens: final.cache_read_input_tokens ?? opening?.cache_read_input_tokens ?? 0,
    cacheWriteTokens: final.cache_creation_input_tokens ?? opening?.cache_creation_input_tokens ?? 0,
    outputTokens: final.output_tokens,
    searches: final.server_tool_use?.web_search_requests ?? 0,
  };
}

function extend(block: Anthropic.ContentBlock | undefined, delta: Anthropic.RawContentBlockDelta): void {
  if (block?.type === "text") {
    if (delta.type === "text_delta") block.text += delta.text;
    if (delta.type === "citations_delta") block.citations = [...(block.citations ?? []), delta.citation];
  } else if (block?.type === "thinking") {
    if (delta.type === "thinking_delta") block.thinking += delta.thinking;
    if (delta.type === "signature_delta") block.signature = delta.signature;
  }
}

function toParam(message: Message): Anthropic.MessageParam {
  const content = sendable(message);
  if (message.cache) Object.assign(content.at(-1) ?? {}, { cache_control: BREAKPOINT });
  return { role: message.role, content: content as Anthropic.ContentBlockParam[] };
}

function toBlocks(block: Anthropic.ContentBlock): Block[] {
  if (block.type === "text") return isBlank(block) ? [] : [{ type: "text", text: block.text }];
  if (block.type === "tool_use") return [{ type: "tool_use", id: block.id, name: block.name, input: block.input }];
  return block.type === "thinking" || block.type === "redacted_thinking" ? [block] : [];
}
