import type { Node, NodeId, State } from "../tree/types.ts";
import { formatDollars } from "../tree/view.ts";
import { type Content, type Html, html } from "./html.ts";

export const BASE = "/ui";

export function treePath(treeId: string): string {
  return `${BASE}/trees/${treeId}`;
}

export function nodePath(treeId: string, id: NodeId): string {
  return `${treePath(treeId)}/nodes/${id}`;
}

export function nodeLink(treeId: string, node: Node): Html {
  return html`<a href="${nodePath(treeId, node.id)}">#${node.id} <bdi>${node.name}</bdi></a>`;
}

export function nodeLinks(treeId: string, nodes: Node[], separator: string = ", "): Html[] {
  return nodes.map((node, at) => html`${at > 0 && separator}${nodeLink(treeId, node)}`);
}

export function badge(state: State): Html {
  return html`<span class="state ${state}">${state}</span>`;
}

/** Most calls cost less than a cent or two, which whole cents would hide. */
export function formatCost(micros: number): string {
  return micros === 0 || micros >= 1e6 ? formatDollars(micros) : `$${(micros / 1e6).toFixed(4)}`;
}

export function formatDuration(ms: number): string {
  if (ms < 1_000) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${(ms / 1_000).toFixed(1)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

/** A browser drops one line break after the tag, so the text's own first line break survives this one. */
export function verbatim(text: string): Html {
  return html`<pre>\n${text}</pre>`;
}

/** Facts with no value are left out. */
export function facts(values: Record<string, Content>): Html {
  const known = Object.entries(values).filter(([, value]) => [value].flat().some(Boolean));
  return html`<dl>${known.map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;
}

export function page(title: string, trail: Html[], main: Html): Html {
  return html`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>${title} · Cord</title>
  <link rel="stylesheet" href="${BASE}/style.css">
  <script type="module" src="${BASE}/live.js"></script>
</head>
<body>
  <header>
    <nav aria-label="Breadcrumb"><a href="${BASE}"><b>Cord</b></a>${trail.map((link) => html` / ${link}`)}</nav>
    <span id="connection" role="status"></span>
    <label><input id="live" type="checkbox" checked> Live</label>
  </header>
  <main>${main}</main>
</body>
</html>`;
}
