import * as z from "zod";
import { preambleOf } from "../runtime/preamble.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { dependenciesOf, type Tree } from "../tree/tree.ts";
import type { Attachment, Node, SavedEntry } from "../tree/types.ts";
import { cut, formatTime, titleOf, waitingFor } from "../tree/view.ts";
import { type Content, type Html, html } from "./html.ts";
import {
  BASE,
  badge,
  facts,
  formatCost,
  formatDuration,
  nodeLink,
  nodeLinks,
  nodePath,
  page,
  treePath,
  verbatim,
} from "./parts.ts";

const LAST_POSITION = 2 ** 31 - 1;

const blockSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("thinking"), thinking: z.string() }),
  z.object({ type: z.literal("tool_use"), id: z.string(), name: z.string(), input: z.unknown() }),
]);

export function entriesOf(runtime: Runtime, tree: Tree, node: Node, attempt: number): Promise<SavedEntry[]> {
  return runtime.trees.entries(tree.id, { node: node.id, attempt, from: 0, to: LAST_POSITION });
}

function json(value: unknown): Html {
  return verbatim(JSON.stringify(value, undefined, 2) ?? "");
}

function folded(summary: Content, content: Content): Html {
  return html`<details><summary>${summary}</summary>${content}</details>`;
}

function image({ mediaType, blob }: Attachment): Html {
  return html`<img alt="An attached image" src="${BASE}/${mediaType}/${blob}">`;
}

function replyBlock(content: unknown): Html {
  const block = blockSchema.safeParse(content).data;
  if (!block) return folded("Other content", json(content));
  if (block.type === "text") return verbatim(block.text);
  if (block.type === "thinking") return folded("Thinking", verbatim(block.thinking));
  return html`<h4>Calls <code>${block.name}</code> <span class="quiet">${block.id}</span></h4>${json(block.input)}`;
}

function article(tree: Tree, { at, entry }: SavedEntry): Html {
  const titled = (title: string, detail: string, content: Content): Html =>
    html`<article class="${entry.kind}"><h3>${title} <span class="quiet">at ${formatDuration(at - tree.header.createdAt)}${detail}</span></h3>${content}</article>`;
  if (entry.kind === "input") return titled("Given", "", [entry.attachments.map(image), verbatim(entry.text)]);
  if (entry.kind === "reply") {
    return titled("Replied", ` · ${entry.model} · ${formatCost(entry.costMicros)}`, entry.content.map(replyBlock));
  }
  const results = entry.results.map(
    ({ callId, text, isError }) =>
      html`<h4>${isError ? html`<span class="state failed">Error</span>` : "Result"} <span class="quiet">${callId}</span></h4>${verbatim(text)}`,
  );
  return titled("Tools returned", "", results);
}

async function conversation(runtime: Runtime, tree: Tree, node: Node, attempt: number): Promise<Html> {
  const preamble = await preambleOf(runtime.records, tree);
  const inherited = (node.origin?.spans ?? []).map(async (span) => {
    const entries = await runtime.trees.entries(tree.id, span);
    const articles = entries.map((entry) => article(tree, entry));
    return folded(`Inherited from #${span.node} ${tree.node(span.node).name}`, articles);
  });
  const restartedAt = (attempt === node.attempts && node.attempt?.from) || undefined;
  const restart = html`<p class="notice">Its context was last restarted here. The model no longer sees the conversation above.</p>`;
  const [before, own] = await Promise.all([Promise.all(inherited), entriesOf(runtime, tree, node, attempt)]);
  const tools = preamble?.tools.map((tool) => folded(html`<code>${tool.name}</code>`, json(tool)));
  return html`<h2>Conversation${node.attempts > 1 && `, attempt ${attempt}`}</h2>
    <div>${preamble && [folded("System prompt", verbatim(preamble.system)), folded(`Tools (${preamble.tools.length})`, tools)]}</div>
    <div>${before}</div>
    <div>${own.map((entry) => [entry.index === restartedAt && restart, article(tree, entry)])}</div>`;
}

export async function nodePage(runtime: Runtime, tree: Tree, node: Node, attempt: number): Promise<Html> {
  const { question, parent } = node;
  const attempts = Array.from({ length: node.attempts }, (_, at) => {
    const current = at + 1 === attempt ? "page" : "false";
    return html`<a aria-current="${current}" href="${nodePath(tree.id, node.id)}?attempt=${at + 1}">${at + 1}</a> `;
  });
  const summary = facts({
    State: [badge(node.state), node.superseded && " (from a replaced attempt)"],
    "Waiting for": waitingFor(tree, node, ({ id, name }) => `#${id} ${name}`),
    Kind: node.kind,
    Model: !question && tree.setup.models[node.tier],
    Cost: !question && formatCost(node.costMicros),
    Started: node.startedAt !== undefined && formatTime(node.startedAt),
    Parent: parent !== undefined && nodeLink(tree.id, tree.node(parent)),
    Needs: nodeLinks(
      tree.id,
      dependenciesOf(node).map((id) => tree.node(id)),
    ),
    "Needed by": nodeLinks(tree.id, tree.dependents(node.id)),
    Options: question?.options.join(" · "),
    "Answered by": typeof question?.answeredBy === "object" ? question.answeredBy.name : question?.answeredBy,
    Attempts: !question && node.attempts > 1 && attempts,
  });
  const unread = node.inbox.slice(node.attempt?.notesRead ?? 0).map(({ text }) => text);
  const sections = Object.entries({
    [question ? "Question" : "Goal"]: node.goal,
    Prompt: node.prompt,
    "Not yet read": unread.join("\n\n"),
    Returned: node.result,
    "Why it ended": node.reason,
  }).map(([heading, text]) => html`<div>${text && html`<h2>${heading}</h2>${verbatim(text)}`}</div>`);
  const title = `#${node.id} ${cut(titleOf(node), 200)}`;
  return page(
    title,
    [html`<a href="${treePath(tree.id)}#node-${node.id}">${tree.id}</a>`, nodeLink(tree.id, node)],
    html`<h1>${title}</h1>${summary}${sections}${!question && attempt > 0 && (await conversation(runtime, tree, node, attempt))}`,
  );
}
