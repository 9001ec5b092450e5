import * as z from "zod";
import { Refusal } from "./draft.ts";
import type { Node, Returns } from "./types.ts";

export const YES = "Yes";
export const NO = "No";

const ASSENT =
  /\b(?:y|yes|yep|yeah|sure|approved?|lgtm|ok|okay|(?:looks|sounds) good(?: to me)?|go ahead|go for it|do it|proceed)\b|👍\p{Emoji_Modifier}?|:(?:\+1|thumbsup):|\+1/giu;
const DISSENT =
  /^[\s*_]*(?:(?:no|nope|not (?:yet|now)|reject(?:ed)?|declined?|den(?:y|ied))(?![\p{L}\d-])(?! (?:problem|objection|worr|concern|issue|change))|n[\s*_.!]*$|👎|:-1:|-1\b)/iu;

/** Only a clear yes approves: "yes, but…" does not. */
export function isYes(text: string): boolean {
  const plain = text.replace(/[*_]/g, " ");
  const rest = plain.replace(ASSENT, "");
  return rest !== plain && rest.replace(/please|thanks|thank you|[\s.,!]/gi, "") === "";
}

/** A no may go on to give its reason. */
export function isNo(text: string): boolean {
  return DISSENT.test(text);
}

export function isDeclined(node: Node): boolean {
  return node.returns === "approval" && node.state === "complete" && node.result !== YES;
}

export const RESULT_SHAPES: Record<Returns, string> = {
  text: "text",
  approval: "text",
  boolean: "true or false",
  list: "a JSON array",
  structured: "a JSON object",
};

export function compileSchema(schema: Record<string, unknown>): z.ZodType {
  // A regular expression or a reference written by a model could run for ever.
  if (/"(pattern|\$ref)":"|"patternProperties":/.test(JSON.stringify(schema))) {
    throw new Refusal("A result schema cannot use patterns or $ref. Write it out, and describe formats in the prompt.");
  }
  try {
    return z.fromJSONSchema(schema);
  } catch (error) {
    throw new Refusal(`That is not a usable JSON Schema: ${(error as Error).message}`);
  }
}

function validatorFor(node: Node): z.ZodType {
  if (node.returns === "boolean") return z.boolean();
  if (node.schema) return compileSchema(node.schema);
  return node.returns === "list" ? z.array(z.unknown()) : z.looseObject({});
}

function decoded(value: unknown): unknown {
  if (typeof value !== "string") return value;
  try {
    return JSON.parse(value.trim().replace(/^```(?:json)?|```$/g, ""));
  } catch {
    return value;
  }
}

/** The result as it is kept: text, or JSON for the other types. */
export function checkedResult(node: Node, value: unknown): string {
  if (node.returns === "text") {
    if (typeof value !== "string" || !value.trim()) throw new Refusal("Call complete with your result as text.");
    const uncited = (node.attempt?.sources ?? []).filter((url) => !value.includes(url));
    return uncited.length > 0 ? `${value}\n\nSources:\n${uncited.map((url) => `- ${url}`).join("\n")}` : value;
  }
  const result = decoded(value);
  const checked = validatorFor(node).safeParse(result);
  if (checked.success) return JSON.stringify(result);
  throw new Refusal(`Call complete with ${RESULT_SHAPES[node.returns]} as result.\n${z.prettifyError(checked.error)}`);
}
