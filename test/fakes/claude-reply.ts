import { randomUUID } from "node:crypto";
import type { ApiUsage } from "./claude-billing.ts";
import { type Piece, sign, textOf, tokensOf } from "./claude-prompt.ts";
import type { Part } from "./script.ts";

export const newId = (prefix: string) => `${prefix}_${randomUUID().replaceAll("-", "")}`;
export const sse = (type: string, data: object = {}) =>
  `event: ${type}\ndata: ${JSON.stringify({ type, ...data })}\n\n`;

export function thinkingAfter(pieces: Piece[]) {
  const previous = pieces.findLast(({ block }) => block.type === "thinking")?.block.signature;
  const thinking = "Scripted thought.";
  return { type: "thinking", thinking, signature: sign(thinking, pieces.at(-1)!.binding, previous) };
}

/** Gives the scripted blocks their ids, cuts them at `maxTokens`, and counts them. */
export function compose(parts: Part[], thinking: object | undefined, maxTokens: number, input: ApiUsage) {
  const scripted = parts.flatMap((part) => (part.kind === "block" ? [{ ...part.block }] : []));
  const stop = parts.find((part) => part.kind === "stop");
  const usage = { ...input };
  const content: any[] = [];
  let reason = stop?.reason ?? (scripted.some((block) => block.type === "tool_use") ? "tool_use" : "end_turn");
  let cutJson: string | undefined;

  for (const block of thinking ? [thinking, ...scripted] : scripted) {
    if (block.type.endsWith("tool_use")) block.id ??= newId(block.type === "tool_use" ? "toolu" : "srvtoolu");
    if (block.type.endsWith("_tool_result")) {
      content.push({ ...block, tool_use_id: content.at(-1).id });
      usage.input_tokens += tokensOf(block);
      usage.server_tool_use ??= { web_search_requests: 0, web_fetch_requests: 0 };
      if (Array.isArray(block.content)) usage.server_tool_use.web_search_requests++;
      if (block.content.type === "web_fetch_result") usage.server_tool_use.web_fetch_requests++;
      continue;
    }
    const room = maxTokens - usage.output_tokens;
    const tokens = tokensOf(block);
    usage.output_tokens += Math.min(room, tokens);
    content.push(block);
    if (tokens <= room) continue;

    const cut = (text: string) => text.slice(0, Math.floor((text.length * room) / tokens)).toWellFormed();
    if (block.type === "text") block.text = cut(textOf(block));
    if (block.input) [cutJson, block.input] = [cut(JSON.stringify(block.input)), {}];
    if (room === 0) [content.length, cutJson] = [content.length - 1, undefined];
    reason = "max_tokens";
    break;
  }
  const stop_details = reason === "refusal" ? { type: "refusal", category: stop?.category ?? null } : null;
  return { content, usage, cutJson, ending: { stop_reason: reason, stop_sequence: null, stop_details } };
}

/** Text and JSON come in two deltas, so that a client must join them. */
export function blockEvents(block: any, index: number, json = JSON.stringify(block.input)): string {
  const halves = (type: string, field: string, text: string) =>
    [text.slice(0, text.length >> 1), text.slice(text.length >> 1)].map((half) => ({ type, [field]: half }));
  let opening = block;
  let deltas: object[] = [];
  if (block.type === "text") {
    opening = { type: "text", text: "" };
    deltas = halves("text_delta", "text", block.text);
    for (const citation of block.citations ?? []) deltas.push({ type: "citations_delta", citation });
  } else if (block.type === "thinking") {
    opening = { type: "thinking", thinking: "", signature: "" };
    deltas = [
      { type: "thinking_delta", thinking: block.thinking },
      { type: "signature_delta", signature: block.signature },
    ];
  } else if (block.type.endsWith("tool_use")) {
    opening = { ...block, input: {} };
    deltas = halves("input_json_delta", "partial_json", json === "{}" ? "" : json);
  }
  return (
    sse("content_block_start", { index, content_block: opening }) +
    deltas.map((delta) => sse("content_block_delta", { index, delta })).join("") +
    sse("content_block_stop", { index })
  );
}
