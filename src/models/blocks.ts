import type { Block, Message } from "./types.ts";

const NOTHING = "(empty)";

/** Arguments that are not JSON stay a string, which no tool's schema accepts, so the agent is told to try again. */
export function parseArguments(json: string): unknown {
  try {
    return JSON.parse(json.trim() || "{}");
  } catch {
    return json;
  }
}

export function isBlank(block: Block): boolean {
  return block.type === "text" && !block.text.trim();
}

function isThinking(block: Block): boolean {
  return block.type === "thinking" || block.type === "redacted_thinking";
}

/** A copy without lone surrogates, which text gains when it is cut in the middle of an emoji. */
export function wellFormed<T>(value: T): T {
  if (typeof value === "string") return value.toWellFormed() as T;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(wellFormed) as T;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key.toWellFormed(), wellFormed(item)])) as T;
}

function repair(block: Block): Block {
  if (block.type === "tool_result" && !block.content.trim()) return { ...block, content: NOTHING };
  if (block.type === "tool_use" && (typeof block.input !== "object" || !block.input || Array.isArray(block.input))) {
    return { ...block, input: { invalid_arguments: block.input } };
  }
  return block;
}

/**
 * A copy of a message's blocks that providers accept. It depends on that message alone, so the message reads the same
 * in every later request, and the thinking that follows it stays valid.
 */
export function sendable({ content }: Message): Block[] {
  const blocks = content.filter((block) => !isBlank(block)).map(repair);
  const last = blocks.at(-1);
  if (!last || isThinking(last)) blocks.push({ type: "text", text: NOTHING });
  return wellFormed(blocks);
}
