import { dependenciesOf, type Tree } from "../tree/tree.ts";
import type { Node, NodeId } from "../tree/types.ts";
import { cut, outline, titleOf } from "../tree/view.ts";
import { type Html, html } from "./html.ts";
import { formatCost, nodePath } from "./parts.ts";

const [WIDTH, HEIGHT, COLUMN, ROW, MARGIN] = [180, 44, 228, 56, 12];

interface Cell {
  column: number;
  row: number;
}

/** Each node goes to the right of its parent and its dependencies, and no higher than they are. */
export function layOut(tree: Tree): Map<NodeId, Cell> {
  const cells = new Map<NodeId, Cell>();
  const freeRows: number[] = [];
  function place(node: Node): Cell {
    const known = cells.get(node.id);
    if (known) return known;
    const cell = { column: 0, row: 0 };
    cells.set(node.id, cell);
    const before = [node.parent ?? [], dependenciesOf(node)].flat().map((id) => place(tree.node(id)));
    cell.column = Math.max(0, ...before.map(({ column }) => column + 1));
    const besideChildren = tree.someChild(node.id, () => true) ? freeRows[cell.column + 1] : 0;
    cell.row = Math.max(freeRows[cell.column] ?? 0, besideChildren ?? 0, ...before.map(({ row }) => row));
    freeRows[cell.column] = cell.row + 1;
    return cell;
  }
  for (const { node } of outline(tree)) place(node);
  return cells;
}

/** Its links are out of the tab order, because the timeline has the same ones. */
export function graph(tree: Tree, critical: ReadonlySet<NodeId>): Html {
  const cells = layOut(tree);
  const corner = (id: NodeId): { x: number; y: number } => {
    const { column = 0, row = 0 } = cells.get(id) ?? {};
    return { x: MARGIN + column * COLUMN, y: MARGIN + row * ROW };
  };
  const edge = (kind: "created" | "needs", fromId: NodeId, toId: NodeId): Html => {
    const [from, to] = [corner(fromId), corner(toId)];
    const [bend, fromY, toY] = [to.x - (COLUMN - WIDTH) / 2, from.y + HEIGHT / 2, to.y + HEIGHT / 2];
    const curve = `H${to.x - COLUMN + WIDTH}C${bend} ${fromY} ${bend - 8} ${toY} ${to.x - 8} ${toY}h7`;
    const route = kind === "needs" ? curve : `h16V${toY}H${to.x}`;
    return html`<path class="${kind}" d="M${from.x + WIDTH} ${fromY}${route}"/>`;
  };
  const nodes = [...cells.keys()].sort((a, b) => a - b).map((id) => tree.node(id));
  const edges = nodes.map((node) => {
    const needs = dependenciesOf(node);
    const followsSibling = needs.some((id) => tree.node(id).parent === node.parent);
    const created = node.parent !== undefined && !followsSibling && edge("created", node.parent, node.id);
    return [created, needs.map((id) => edge("needs", id, node.id))];
  });
  const boxes = nodes.map((node) => {
    const { x, y } = corner(node.id);
    return html`<a href="${nodePath(tree.id, node.id)}" tabindex="-1" class="${node.state} ${critical.has(node.id) && "critical"}">
      <svg x="${x}" y="${y}" width="${WIDTH}" height="${HEIGHT}"><title>${cut(titleOf(node), 200)}</title>
        <rect x="1" y="1" width="${WIDTH - 2}" height="${HEIGHT - 2}" rx="6"/>
        <text x="10" y="18">#${node.id} ${cut(node.name, 18)}</text>
        <text x="10" y="35" class="small"><tspan>${node.state}</tspan> ${node.kind}${node.costMicros > 0 && ` ${formatCost(node.costMicros)}`}</text>
      </svg></a>`;
  });
  const corners = nodes.map(({ id }) => corner(id));
  const width = Math.max(...corners.map(({ x }) => x)) + WIDTH + MARGIN;
  const height = Math.max(...corners.map(({ y }) => y)) + HEIGHT + MARGIN;
  return html`<div class="graph" tabindex="0" role="group" aria-labelledby="graph"><svg width="${width}" height="${height}">
    <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="5" markerHeight="5" orient="auto"><path d="M0 0L8 4L0 8z"/></marker>
    <g>${edges}</g><g>${boxes}</g></svg></div>`;
}
