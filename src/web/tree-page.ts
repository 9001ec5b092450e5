import type { Runtime } from "../runtime/runtime.ts";
import { dependenciesOf, type Tree } from "../tree/tree.ts";
import type { Node, NodeId } from "../tree/types.ts";
import { cut, formatDollars, formatTime, outline, titleOf, waitingFor } from "../tree/view.ts";
import { graph } from "./graph.ts";
import { type Html, html } from "./html.ts";
import { entriesOf } from "./node-page.ts";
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
import { criticalPath, type Scale, type Stretch, scaleFor, stretchesOf } from "./timeline.ts";

export async function listPage(runtime: Runtime, limit: number): Promise<Html> {
  const trees = await runtime.trees.list({ limit: limit + 1 });
  const rows = trees.slice(0, limit).map(
    ({ id, state, header, root }) => html`<tr>
      <th scope="row"><a id="tree-${id}" href="${treePath(id)}">${cut(titleOf(root), 200)}</a></th>
      <td>${badge(state)}</td><td>${header.repository?.name}</td><td>${formatTime(header.createdAt)}</td>
      <td class="number">${header.nodeCount}</td><td class="number">${formatDollars(header.spentMicros)}</td></tr>`,
  );
  const table = html`<div class="wide"><table class="trees"><thead><tr><th>Goal</th><th>State</th><th>Repository</th><th>Started</th>
    <th class="number">Nodes</th><th class="number">Cost</th></tr></thead><tbody>${rows}</tbody></table></div>`;
  const none = html`<p>No trees yet. Start one with <code>cord run</code>, or label an issue <code>cord</code>.</p>`;
  const more = trees.length > limit && html`<p><a href="${BASE}?limit=${2 * limit}">Show older trees</a></p>`;
  return page("Trees", [], html`<h1>Trees</h1>${rows.length > 0 ? table : none}${more}`);
}

/** A changed node is a new object, so a refresh reads only the conversations that have grown. */
const knownStretches: WeakMap<Node, Stretch[]> = new WeakMap();

async function readStretches(runtime: Runtime, tree: Tree): Promise<Map<NodeId, Stretch[]>> {
  const stretches = new Map<NodeId, Stretch[]>();
  const now = runtime.clock.now();
  for (const node of tree.nodes()) {
    let known = knownStretches.get(node);
    if (!known) {
      const attempts = Array.from({ length: node.attempts }, (_, at) => entriesOf(runtime, tree, node, at + 1));
      known = stretchesOf(node, (await Promise.all(attempts)).flat());
      knownStretches.set(node, known);
    }
    const untilNow = known.map((each) => (each.to === Infinity ? { ...each, to: Math.max(now, each.from) } : each));
    stretches.set(node.id, untilNow);
  }
  return stretches;
}

function totalMs(stretches: Stretch[]): number {
  return stretches.reduce((sum, { from, to }) => sum + to - from, 0);
}

function bar(scale: Scale, kind: string, { from, to }: { from: number; to: number }, title: string): Html {
  const x = Math.min(99.6, scale.percentAt(from));
  const width = Math.max(0.4, scale.percentAt(to) - x).toFixed(2);
  return html`<rect class="${kind}" x="${x}%" width="${width}%"><title>${title}: ${formatDuration(to - from)}</title></rect>`;
}

function timeline(tree: Tree, stretches: Map<NodeId, Stretch[]>, path: Set<Stretch>, scale: Scale): Html {
  const rows = outline(tree).map(({ node, depth }) => {
    const own = stretches.get(node.id) ?? [];
    const [first, last] = [own[0], own.at(-1)];
    const kind = node.question ? "question" : "work";
    const bars = own.map((each) => bar(scale, path.has(each) ? `${kind} critical` : kind, each, kind));
    const needs = dependenciesOf(node).map((id) => `#${id}`);
    const waits = waitingFor(tree, node, ({ id }) => `#${id}`);
    const note = waits ? `waiting for ${waits}` : needs.length > 0 && `after ${needs.join(", ")}`;
    return html`<tr>
      <th scope="row" class="depth-${Math.min(depth, 5)}" title="${cut(titleOf(node), 200)}"><a id="node-${node.id}" href="${nodePath(tree.id, node.id)}">#${node.id} <bdi>${node.name}</bdi></a>
        <span class="quiet">${note}</span></th>
      <td>${badge(node.state)}</td>
      <td><svg class="bars" aria-hidden="true">${first && last && bar(scale, "life", { from: first.from, to: last.to }, "start to end")}${bars}</svg></td>
      <td class="number">${own.some((each) => path.has(each)) && html`<span class="mark" role="img" aria-label="On the critical path">◆</span> `}${first && formatDuration(totalMs(own))}</td>
      <td class="number">${node.costMicros > 0 && formatCost(node.costMicros)}</td></tr>`;
  });
  const gaps = scale.shortened.map((gap) => bar(scale, "shortened", gap, "no agent at work"));
  return html`<div class="wide"><table class="timeline"><thead><tr><th>Node</th><th>State</th>
    <th aria-label="When"><svg class="bars" aria-hidden="true"><rect class="life" width="100%"/>${gaps}</svg></th>
    <th class="number">Time</th><th class="number">Cost</th></tr></thead><tbody>${rows}</tbody></table></div>`;
}

export async function treePage(runtime: Runtime, tree: Tree): Promise<Html> {
  const stretches = await readStretches(runtime, tree);
  const { header, setup, root } = tree;
  const all = [...stretches.values()].flat();
  const work = all.filter(({ node }) => !tree.node(node).question);
  const end = all.reduce((last, { to }) => Math.max(last, to), root.finishedAt ?? header.createdAt);
  const scale = scaleFor(work, header.createdAt, end);
  const path = criticalPath(tree, stretches);
  const steps = path.filter(({ node }, at) => node !== path[at - 1]?.node).map(({ node }) => tree.node(node));
  const replaced = tree.history().filter((node) => node.superseded);
  const outcome = root.result ?? root.reason;
  const title = cut(titleOf(root), 200);
  const summary = facts({
    State: badge(root.state),
    Cost: `${formatCost(header.spentMicros)} of ${formatDollars(header.budgetMicros)}`,
    Nodes: header.nodeCount,
    Elapsed: formatDuration(end - header.createdAt),
    "Agent time": formatDuration(totalMs(work)),
    "Agents at once": scale.busyMs > 0 && `${(totalMs(work) / scale.busyMs).toFixed(1)} on average`,
    Started: html`${formatTime(header.createdAt)} by <bdi>${setup.starter.name}</bdi>`,
    Repository: header.repository && `${header.repository.name} at ${header.repository.commit.slice(0, 7)}`,
  });
  return page(
    title,
    [html`<a href="${treePath(tree.id)}">${tree.id}</a>`],
    html`<h1>${title}</h1>${summary}
    <div>${header.notices.map((notice) => html`<p class="notice">${notice}</p>`)}</div>
    <div>${outcome !== undefined && html`<details open><summary>${root.result === undefined ? "Why it ended" : "Answer"}</summary>${verbatim(outcome)}</details>`}</div>
    <h2 id="graph">Graph</h2>
    <p class="key"><span class="created">created</span><span class="needs">is needed by</span><span class="outlined">on the critical path</span></p>
    ${graph(tree, new Set(steps.map(({ id }) => id)))}
    <h2>Timeline</h2>
    <p class="path">${steps.length > 1 && ["Critical path: ", nodeLinks(tree.id, steps, " → ")]}</p>
    <p class="key"><span class="work">agent at work</span><span class="question">question open</span><span class="critical">◆ critical path</span><span class="shortened">idle time, drawn shorter</span></p>
    ${timeline(tree, stretches, new Set(path), scale)}
    ${replaced.length > 0 && html`<h2>From replaced attempts</h2><ul>${replaced.map((node) => html`<li>${nodeLink(tree.id, node)} ${formatCost(node.costMicros)}</li>`)}</ul>`}`,
  );
}
