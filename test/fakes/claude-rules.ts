import { breakpointsOf, MODELS } from "./claude-billing.ts";
import { blocksOf, isThinking, type Piece, sign } from "./claude-prompt.ts";

/** Each rule yields the API's objections to a request. */
type Objections = Generator<string>;

const NO_FORCED_TOOL = /(opus|sonnet)-5-[56]|fable/;
const ALWAYS_THINKS = /-5-6|opus-5-5|fable/;
const IMAGE_TYPES = ["image/jpeg", "image/png", "image/gif", "image/webp"];
const FIELDS: Record<string, string[]> = {
  text: ["text", "citations"],
  image: ["source"],
  tool_use: ["id", "name", "input", "caller"],
  tool_result: ["tool_use_id", "content", "is_error"],
  thinking: ["thinking", "signature"],
  redacted_thinking: ["data"],
  server_tool_use: ["id", "name", "input", "caller"],
  web_search_tool_result: ["tool_use_id", "content", "caller"],
  web_fetch_tool_result: ["tool_use_id", "content", "caller"],
};

const wellFormed = (value: any): boolean =>
  typeof value === "string"
    ? value.isWellFormed()
    : value === null ||
      typeof value !== "object" ||
      Object.entries(value).every(([key, item]) => key.isWellFormed() && wellFormed(item));

function* parameters(body: any, version: string): Objections {
  if (!wellFormed(body)) yield "The request body is not valid JSON: no low surrogate in string";
  const { maxOutput } = MODELS[body.model]!;
  if (!Number.isInteger(body.max_tokens) || body.max_tokens < (body.stream ? 1 : 0) || body.max_tokens > maxOutput) {
    yield `max_tokens: must be an integer from 1 to ${maxOutput}`;
  }
  for (const name of ["temperature", "top_p", "top_k"]) {
    if (name in body && version >= "2026-10-21") yield `${name}: not supported in this API version`;
  }
  const thinking = body.thinking?.type;
  if (["any", "tool"].includes(body.tool_choice?.type) && (NO_FORCED_TOOL.test(body.model) || thinking === "enabled")) {
    yield "tool_choice: this model does not support forced tool use";
  }
  const unsupported = body.model === "claude-haiku-4-5" ? "adaptive" : "enabled";
  if (thinking === unsupported || (thinking === "disabled" && ALWAYS_THINKS.test(body.model))) {
    yield `thinking.type: ${thinking} is not supported for this model`;
  }
}

function* tools(list: any[]): Objections {
  if (new Set(list.map((tool) => tool.name)).size < list.length) yield "tools: Tool names must be unique";
  for (const { name, type = "custom", input_schema: schema } of list) {
    if (!/^[a-zA-Z0-9_-]{1,128}$/.test(name ?? "")) yield `tools: the name ${name} does not match the pattern`;
    if (type !== "custom") continue;
    if (schema?.type !== "object") yield `tools.${name}.input_schema.type: must be "object"`;
    if (schema.oneOf || schema.anyOf || schema.allOf) {
      yield `tools.${name}.input_schema: does not support oneOf, allOf, or anyOf at the top level`;
    }
  }
}

function* content(pieces: Piece[]): Objections {
  const ids = new Set<string>();
  for (const { role, block } of pieces) {
    if (role === "tools") continue;
    const fields = FIELDS[block.type];
    if (!fields) yield `content: unknown block type ${block.type}`;
    const extra = Object.keys(block).find((key) => !["type", "cache_control", ...fields!].includes(key));
    if (extra) yield `${block.type}.${extra}: Extra inputs are not permitted`;
    if (block.type === "text" && !block.text.trim()) yield "text content blocks must contain non-whitespace text";
    if (block.type === "image" && block.source.data && !IMAGE_TYPES.includes(block.source.media_type)) {
      yield `image.source.media_type: must be one of ${IMAGE_TYPES}`;
    }
    if (block.type === "tool_result" && block.is_error && !block.content?.length) {
      yield "tool_result: content cannot be empty if is_error is true";
    }
    if (block.type !== "tool_use") continue;
    if (!/^[a-zA-Z0-9_-]+$/.test(block.id)) yield `tool_use.id: ${block.id} does not match the pattern`;
    if (ids.has(block.id)) yield "tool_use ids must be unique";
    if (block.input?.constructor !== Object) yield "tool_use.input: Input should be a valid dictionary";
    ids.add(block.id);
  }
}

function* conversation(messages: any[]): Objections {
  // The API joins consecutive messages of one role.
  const turns: { role: string; blocks: any[] }[] = [];
  for (const [index, { role, content, ...extra }] of messages.entries()) {
    if (Object.keys(extra).length) yield `messages.${index}.${Object.keys(extra)[0]}: Extra inputs are not permitted`;
    if (!content?.length) yield `messages.${index}: all messages must have non-empty content`;
    if (role === "system" && (messages[index - 1]?.role !== "user" || messages[index + 1]?.role === "user")) {
      yield `messages.${index}: a system message must follow a user turn and not precede one`;
    }
    if (turns.at(-1)?.role !== role) turns.push({ role, blocks: [] });
    turns.at(-1)!.blocks.push(...blocksOf(content));
  }
  for (const [index, { role, blocks }] of turns.entries()) {
    const before = turns[index - 1]?.blocks ?? [];
    const calls = before.filter((block) => block.type === "tool_use").map((block) => block.id);
    const results = blocks.filter((block) => block.type === "tool_result").map((block) => block.tool_use_id);
    const leading = blocks.slice(0, calls.length).map((block) => block.tool_use_id);
    const unanswered = calls.filter((id) => !leading.includes(id));
    if (unanswered.length) yield `tool_use ids were found without tool_result blocks immediately after: ${unanswered}`;
    if (results.length > calls.length) yield `unexpected tool_use_id found in tool_result blocks: ${results}`;
    if (before.at(-1)?.type === "server_tool_use" && blocks.length > results.length) {
      yield "a server_tool_use block was found without its result";
    }
    if (role === "assistant" && isThinking(blocks.at(-1))) {
      yield "The final block in an assistant message cannot be `thinking`";
    }
  }
  const last = turns.at(-1)!;
  const resumesServerTool = last.blocks.some((block) => block.type === "server_tool_use");
  if (last.role === "assistant" && !resumesServerTool) yield "This model does not support assistant message prefill";
}

function* thinking(pieces: Piece[]): Objections {
  let previous: string | undefined;
  for (const { block, binding } of pieces) {
    if (block.type !== "thinking") continue;
    const [link, seal] = String(block.signature).split(".");
    const [expectedLink, expectedSeal] = sign(block.thinking, binding, previous).split(".");
    if (seal !== expectedSeal) yield "Invalid `signature` in `thinking` block: it or the prompt before it was changed";
    if (previous && link !== expectedLink) yield "A `thinking` block is missing from the middle of the conversation";
    previous = block.signature;
  }
}

function* size(body: any, pieces: Piece[]): Objections {
  const marks = breakpointsOf(body, pieces);
  if (marks.length > 4) yield `A maximum of 4 blocks with cache_control may be provided. Found ${marks.length}.`;
  if (marks.some(({ piece }) => isThinking(piece.block))) yield "cache_control cannot be set on thinking blocks";
  if (marks.some(({ ttl }, index) => ttl === "1h" && marks[index - 1]?.ttl === "5m")) {
    yield "a ttl='1h' cache_control block must not come after a ttl='5m' one";
  }
  const { tokens } = pieces.at(-1)!;
  const { context } = MODELS[body.model]!;
  if (tokens > context) yield `prompt is too long: ${tokens} tokens > ${context} maximum`;
}

/** Why the API would answer 400, if it would. */
export function objection(body: any, pieces: Piece[], version: string): string | undefined {
  if (!body.messages.length) return "messages: at least one message is required";
  const rules = [
    parameters(body, version),
    tools(body.tools ?? []),
    content(pieces),
    conversation(body.messages),
    thinking(pieces),
    size(body, pieces),
  ];
  for (const rule of rules) for (const message of rule) return message;
}
