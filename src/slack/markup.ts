/** Names by id, for the people and channels that Slack's text gives only as ids. */
export type Names = ReadonlyMap<string, string>;

const CODE = /(```[\s\S]+?```(?!`)|`[^`\n]+`)/;
const ENCODED = /<([^<>|\n]+)(?:\|([^<>]*))?>|&(?:amp|lt|gt);/g;

/** What a person typed in Slack, as Markdown. */
export function fromSlack(text: string, names: Names = new Map()): string {
  const pieces = text.replace(/\r\n?/g, "\n").split(CODE);
  const isFence = (index: number): boolean => index % 2 === 1 && pieces[index]?.startsWith("```") === true;
  const decoded = pieces.map((piece, index) => {
    if (isFence(index)) return `\n\n${fenced(decode(piece.slice(3, -3), names, true))}\n\n`;
    if (index % 2 === 1) return decode(piece, names, true);
    const afterFence = isFence(index - 1) ? piece.trimStart() : piece;
    return decode(isFence(index + 1) ? afterFence.trimEnd() : afterFence, names, false);
  });
  return endQuotes(decoded.join("")).trim();
}

function decode(text: string, names: Names, inCode: boolean): string {
  return text.replace(ENCODED, (match, target?: string, label?: string) =>
    target ? tokenText(decodeEntities(target), decodeEntities(label ?? ""), names, inCode) : decodeEntities(match),
  );
}

/** Slack encodes these three and no others. The ampersand goes last, so that nothing is decoded twice. */
function decodeEntities(text: string): string {
  return text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
}

function tokenText(target: string, label: string, names: Names, inCode: boolean): string {
  const [sigil, id] = [target.charAt(0), target.slice(1)];
  if (sigil === "@" || sigil === "#") return sigil + (names.get(id) ?? (label || id));
  if (sigil === "!") return id.includes("^") && label ? label : `@${id.replace("subteam^", "")}`;
  const address = target.replace(/^(?:https?:\/\/|mailto:|tel:)/, "");
  if (!label) return target.startsWith("mailto:") ? address : target;
  if (inCode || label === target || label === address) return label;
  return `[${label.replace(/[\\[\]]/g, "\\$&")}](${target.replace(/[()]/g, "\\$&")})`;
}

/** Slack's fences open and close anywhere in a line, and name no language. */
function fenced(code: string): string {
  const longestRun = (code.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 2);
  const fence = "`".repeat(longestRun + 1);
  return `${fence}\n${code.replace(/^\n|\n$/g, "")}\n${fence}`;
}

/** In Slack a quotation ends with its line. In Markdown it would take in the next line too. */
function endQuotes(markdown: string): string {
  return markdown.replace(/^(`{3,})\n[\s\S]*?\n\1$|^>.*\n(?=[^>\n])/gm, (match, fence) =>
    fence ? match : `${match}\n`,
  );
}
