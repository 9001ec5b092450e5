import { z } from "zod";
import { type Content, type Json, type Message, Refusal, type Workspace } from "./workspace.ts";

const upTo = (maxChars: number) => z.string().min(1).max(maxChars);
const plainText = (maxChars: number) =>
  z.strictObject({ type: z.literal("plain_text"), text: upTo(maxChars), emoji: z.boolean().optional() });
const anyText = (maxChars: number) =>
  z.discriminatedUnion("type", [
    plainText(maxChars),
    z.strictObject({ type: z.literal("mrkdwn"), text: upTo(maxChars), verbatim: z.boolean().optional() }),
  ]);
const style = z.enum(["primary", "danger"]).optional();
const button = z.strictObject({
  type: z.literal("button"),
  text: plainText(75),
  action_id: upTo(255).optional(),
  value: upTo(2000).optional(),
  url: upTo(3000).optional(),
  accessibility_label: upTo(75).optional(),
  style,
  confirm: z
    .strictObject({ title: plainText(100), text: anyText(300), confirm: plainText(30), deny: plainText(30), style })
    .optional(),
});
const block = (type: string, shape: z.ZodRawShape) =>
  z.strictObject({ type: z.literal(type), block_id: upTo(255).optional(), ...shape });
const distinct = (ids: unknown[]) => new Set(ids.filter(Boolean)).size === ids.filter(Boolean).length;

const blocksSchema = z
  .array(
    z.discriminatedUnion("type", [
      block("section", {
        text: anyText(3000).optional(),
        fields: z.array(anyText(2000)).min(1).max(10).optional(),
        accessory: button.optional(),
        expand: z.boolean().optional(),
      }).refine((section: Json) => section.text || section.fields, "a section needs text or fields"),
      block("header", { text: plainText(150) }),
      block("context", { elements: z.array(anyText(3000)).min(1).max(10) }),
      block("actions", { elements: z.array(button).min(1).max(25) }),
      block("markdown", { text: upTo(12_000) }),
      block("divider", {}),
    ]),
  )
  .max(50)
  .refine((blocks: Json[]) => distinct(blocks.map((each) => each.block_id)), "block ids must be unique")
  .refine((blocks) => distinct(buttonsOf({ blocks }).map((each) => each.action_id)), "action ids must be unique")
  .refine(
    (blocks: Json[]) => blocks.map((each) => (each.type === "markdown" ? each.text : "")).join("").length <= 12_000,
    "markdown blocks total at most 12,000 characters",
  );

/** Form-encoded calls carry their structured arguments as JSON text. */
function structured(value: any) {
  try {
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch {
    throw new Refusal("invalid_arguments", `not JSON: ${value}`);
  }
}

/** Checks what the app wants to post, and returns what Slack would keep of it. */
export function acceptContent(workspace: Workspace, args: Json): Content {
  if (args.markdown_text && (args.text || args.blocks)) {
    throw new Refusal("markdown_text_conflict", "markdown_text excludes text and blocks");
  }
  const blocks = args.markdown_text ? [{ type: "markdown", text: args.markdown_text }] : structured(args.blocks);
  const { error } = blocksSchema.optional().safeParse(blocks);
  if (error) throw new Refusal("invalid_blocks", z.prettifyError(error));
  const text: string = args.text ?? "";
  if (!text && !blocks?.length) throw new Refusal("no_text", "a message needs text or blocks");
  if (text.length > 40_000) workspace.violations.push(`text of ${text.length} characters was cut at 40,000`);
  const content = { text: text.slice(0, 40_000), blocks: blocks?.length ? blocks : undefined };

  const metadata = structured(args.metadata);
  if (!metadata) return content;
  const declared = workspace.manifest.events?.[metadata.event_type];
  if (declared && (declared.required ?? []).every((name: string) => metadata.event_payload?.[name] !== undefined)) {
    return { ...content, metadata };
  }
  workspace.violations.push(`metadata dropped, as the manifest does not declare it: ${JSON.stringify(metadata)}`);
  return content;
}

export function buttonsOf({ blocks = [] }: { blocks?: Json[] }): Json[] {
  return blocks.flatMap((each, index) =>
    [each.accessory, ...(each.elements ?? [])]
      .filter((element) => element?.type === "button")
      .map((element) => ({ ...element, block_id: each.block_id ?? `auto${index}` })),
  );
}

function textsOf(each: Json): Json[] {
  if (each.type === "markdown") return [each];
  return [each.text, ...(each.fields ?? []), ...(each.type === "context" ? each.elements : [])].filter(Boolean);
}

/** Errs towards a ping: a token counts even in code, and a bare `@here` wherever Slack might parse it. */
export function pings(workspace: Workspace, message: Content): string[] {
  const texts = [{ type: "mrkdwn", text: message.text, verbatim: true }, ...(message.blocks ?? []).flatMap(textsOf)];
  const found = texts.flatMap(({ type, text, verbatim }) => {
    if (type === "plain_text") return [];
    const tokens = text.matchAll(/<(?:@|!(?=here|channel|everyone|group|subteam))([\w^]+)(?:\|[^>]*)?>/g);
    const bare = verbatim
      ? []
      : text.replace(/(`+)[^`].*?\1/gs, " ").matchAll(/(?<![a-z\d])@(here|channel|everyone)\b/gi);
    return [...tokens, ...bare].map(([, id]) => workspace.users.get(id)?.name ?? id);
  });
  return [...new Set(found)];
}

/** What a reader sees: the blocks if there are any, with each button as `[Label]`. */
export function render(workspace: Workspace, message: Message): string {
  const show = ({ type, text }: Json) => {
    if (type === "plain_text") return text;
    const entities: Json = { amp: "&", lt: "<", gt: ">" };
    return text
      .replace(/<@(\w+)>/g, (token: string, id: string) => `@${workspace.users.get(id)?.name ?? token}`)
      .replace(/&(amp|lt|gt);/g, (_: string, name: string) => entities[name]);
  };
  const lines = message.blocks?.flatMap((each) => [
    ...textsOf(each).map(show),
    buttonsOf({ blocks: [each] })
      .map(({ text }) => `[${text.text}]`)
      .join(" "),
  ]) ?? [show(message)];
  return [...lines, ...(message.files ?? []).map((file) => `(file: ${file.name})`)].filter(Boolean).join("\n");
}

export function transcript(workspace: Workspace, messages: Message[]): string {
  return messages
    .map((message) => {
      const audience = message.visibleTo ? ` (only to ${message.visibleTo.name})` : "";
      const said = `${message.author.name}${audience}: ${render(workspace, message).replaceAll("\n", "\n  ")}`;
      return message.threadTs ? said.replace(/^/gm, "    ") : said;
    })
    .join("\n");
}
