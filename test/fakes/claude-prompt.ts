import { createHash } from "node:crypto";
import type { Turn } from "./script.ts";

/** One block of the prompt, in the order that the API reads them: tools, system, messages. */
export interface Piece {
  role: string;
  block: any;
  /** Tokens up to and including this block. */
  tokens: number;
  /** A run of calls, or of results, shares one position. */
  position: number;
  /** Identifies the prompt up to and including this block. */
  prefix: string;
  /** The same, leaving thinking out. */
  binding: string;
}

const IMAGE_TOKENS = 1600;

export const digest = (text: string) => createHash("sha1").update(text).digest("base64url");
export const isThinking = (block: any) => block.type === "thinking" || block.type === "redacted_thinking";
export const blocksOf = (content: any): any[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);

export function textOf(block: any): string {
  if (block.type === "text") return block.text;
  if (block.type === "thinking") return block.thinking;
  if (block.type === "image") return "[image]";
  if (block.type === "tool_use") return `${block.name} ${JSON.stringify(block.input)}`;
  if (block.type === "tool_result") return blocksOf(block.content).map(textOf).join("\n");
  return JSON.stringify({ ...block, cache_control: undefined });
}

export const tokensOf = (block: any) =>
  block.type === "image" ? IMAGE_TOKENS : Math.ceil(Buffer.byteLength(textOf(block)) / 4);

function flatten(body: any): { role: string; block: any }[] {
  const under = (role: string, content: any) => blocksOf(content).map((block) => ({ role, block }));
  return [
    ...under("tools", body.tools),
    ...under("system", body.system),
    ...body.messages.flatMap((message: any) => under(message.role, message.content)),
  ];
}

/** The API compares neither key order nor cache marks. */
function canonical(value: any): string {
  if (typeof value === "string") return `${value.length}"${value}`;
  if (value === null || typeof value !== "object") return String(value);
  const keys = Object.keys(value).filter((key) => key !== "cache_control");
  return `{${keys.sort().map((key) => `${key}:${canonical(value[key])}`)}}`;
}

export function piecesOf(body: any): Piece[] {
  let last: Piece = { role: "", block: {}, tokens: 0, position: 0, prefix: "", binding: "" };
  return flatten(body).map(({ role, block }) => {
    const own = digest(role + canonical(block));
    const inRun = block.type === last.block.type && (block.type === "tool_use" || block.type === "tool_result");
    last = {
      role,
      block,
      tokens: last.tokens + tokensOf(block),
      position: last.position + (inRun ? 0 : 1),
      prefix: digest(last.prefix + own),
      binding: isThinking(block) ? last.binding : digest(last.binding + own),
    };
    return last;
  });
}

/** A signature names the thinking block before it, so that a gap can be noticed, and seals everything else. */
export function sign(thinking: string, binding: string, previousSignature = ""): string {
  return `${digest(previousSignature)}.${digest(binding + thinking)}`;
}

function locate(messages: any[]): { node: string; index: number } {
  let index = 0;
  for (const message of messages.toReversed()) {
    if (message.role === "assistant") {
      index++;
      continue;
    }
    for (const block of blocksOf(message.content).toReversed()) {
      const line = block.type === "text" && [...block.text.matchAll(/^Your node: (.+)$/gm)].at(-1);
      if (line) return { node: line[1].trim(), index };
    }
  }
  return { node: "", index };
}

export const promptOf = (body: any) =>
  flatten(body)
    .map(({ block }) => textOf(block))
    .join("\n");

export function turnOf(body: any, signal: AbortSignal): Turn {
  const fresh: any[] = body.messages
    .slice(body.messages.findLastIndex((message: any) => message.role === "assistant") + 1)
    .flatMap((message: any) => blocksOf(message.content));
  return {
    ...locate(body.messages),
    input: fresh.map(textOf).join("\n"),
    results: fresh
      .filter((block) => block.type === "tool_result")
      .map((block) => ({ content: textOf(block), isError: block.is_error === true })),
    get prompt() {
      return promptOf(body);
    },
    body,
    signal,
  };
}
