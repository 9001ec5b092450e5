import { type Figure, isMet, ratioOf, type Unit } from "./figures.ts";

export interface Results {
  /** When and on what they were measured. */
  setting: string;
  parts: { title: string; figures: Figure[] }[];
}

function amount(value: number, unit: Unit): string {
  if (unit === "$") return `$${value.toFixed(3)}`;
  const number = value.toLocaleString("en", { maximumFractionDigits: Math.abs(value) < 100 ? 1 : 0 });
  return unit === "%" ? `${number}%` : `${number} ${unit}`.trim();
}

/** Near 1 a third decimal decides whether a target is met. */
const times = (ratio: number) => `${ratio.toFixed(Math.abs(ratio - 1) < 0.05 ? 3 : 2)}×`;

function row(figure: Figure): string {
  const { title, unit, cord, against, target } = figure;
  const comparison = against ? [against.title, amount(against.value, unit), times(ratioOf(figure)!)] : ["", "", ""];
  const limit = target && `${target[0]} ${against ? `${target[1]}×` : amount(target[1], unit)}`;
  const verdict = target ? [limit, isMet(figure) ? "met" : "**missed**"] : ["", ""];
  return `| ${[title, amount(cord, unit), ...comparison, ...verdict].join(" | ")} |`;
}

export function markdown({ setting, parts }: Results): string {
  const head = "| Figure | Cord | Against | Its figure | Ratio | Target | |\n|---|--:|---|--:|--:|---|---|";
  const tables = parts.map(({ title, figures }) => `### ${title}\n\n${head}\n${figures.map(row).join("\n")}`);
  return [setting, ...tables].join("\n\n");
}

export function json({ setting, parts }: Results): string {
  const judged = (figure: Figure) => ({ ...figure, ratio: ratioOf(figure), met: isMet(figure) });
  return JSON.stringify({ setting, parts: parts.map((part) => ({ ...part, figures: part.figures.map(judged) })) });
}

/** A bar for each target that is set against a peer, as a share of the peer's figure. */
export function chart({ parts }: Results): string {
  const figures = parts
    .flatMap((part) => part.figures)
    .filter(({ against, target }) => against && target && !/^(Cord|critical)/.test(against.title));
  const [left, barsWidth, top, rowHeight] = [430, 280, 56, 24];
  const bottom = top + figures.length * rowHeight;
  const most = Math.max(1, ...figures.flatMap((figure) => [ratioOf(figure)!, figure.target![1]]));
  const x = (ratio: number) => Math.round(left + (ratio / most) * barsWidth);
  const bars = figures.map((figure, index) => {
    const [y, ratio, met] = [top + index * rowHeight, ratioOf(figure)!, isMet(figure)];
    return `<text x="${left - 10}" y="${y + 13}" text-anchor="end">${figure.title} <tspan fill="#59636e">/ ${figure.against!.title}</tspan></text>
<rect x="${left}" y="${y}" width="${x(ratio) - left}" height="16" fill="${met ? "#0969da" : "#d4760a"}"/>
<path d="M${x(figure.target![1])} ${y - 2}v20" stroke="#1f2328" stroke-width="2"/>
<text x="${left + barsWidth + 10}" y="${y + 13}">${times(ratio)}${met ? "" : " missed"}</text>`;
  });
  const title = "Cord as a share of its peer, with a scripted model. Shorter is better; a tick marks the target.";
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 820 ${bottom + 10}" font-family="sans-serif" font-size="12" fill="#1f2328">
<title>${title}</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="410" y="22" text-anchor="middle" font-size="14">${title}</text>
<text x="${x(1)}" y="${top - 10}" text-anchor="middle" fill="#59636e">peer</text>
<path d="M${x(1)} ${top - 6}V${bottom}" stroke="#59636e" stroke-dasharray="3"/>
${bars.join("\n")}
</svg>
`;
}
