// The real server, against local stand-ins for GitHub or Slack and a scripted model.
import { createInterface } from "node:readline/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { styleText } from "node:util";
import { program } from "commander";
import { printable } from "../../src/terminal/render.ts";
import { isCordsOwn, isFinished } from "../../src/tree/tree.ts";
import type { Node } from "../../src/tree/types.ts";
import { formatDollars, openQuestions } from "../../src/tree/view.ts";
import { EXAMPLE_GOAL, exampleTree } from "../fakes/script.ts";
import { inSlack, onGitHub } from "./stages.ts";

const QUIET_MS = 1_500;
const FILES = {
  "README.md": "# API\n\nA REST API for orders and customers.\n",
  "routes.txt": "GET /customers\nGET /customers/:id/orders/:id/items\nPOST /orders\n",
};

const { slack, live } = program
  .name("npm run demo --")
  .option("--slack", "show the Slack side instead of GitHub")
  .option("--live", "use the real Claude API with ANTHROPIC_API_KEY, spending at most $1")
  .parse()
  .opts();
if (live && !process.env.ANTHROPIC_API_KEY)
  program.error("--live needs ANTHROPIC_API_KEY. Set it, or leave out --live.");

const hasTerminal = process.stdin.isTTY && process.stdout.isTTY;
const styled = (style: "bold" | "cyan", text: string) => (process.stdout.isTTY ? styleText(style, text) : text);

async function answerTo(node: Node) {
  // With nobody to ask, never choose to spend more or to approve.
  const options = node.question?.options ?? [];
  const picked =
    (isCordsOwn(node) || node.returns === "approval" ? options.at(-1) : options[1]) ?? "Use your judgement.";
  if (!hasTerminal) return picked;
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const typed = await terminal
    .question(styled("bold", `\nYour reply (Enter for "${picked}"): `))
    .catch(() => undefined);
  terminal.close();
  return typed === undefined ? undefined : typed.trim() || picked;
}

console.log(styled("bold", `This is the real Cord server, with a local stand-in for ${slack ? "Slack" : "GitHub"}.`));
console.log(
  live
    ? "The model is Claude, and spends real money."
    : "The model is scripted: nothing leaves this machine, and nothing is spent.",
);

const { ANTHROPIC_API_KEY, ANTHROPIC_BASE_URL } = live ? process.env : ({} as NodeJS.ProcessEnv);
const { stack, look, reply } = await (slack ? inSlack : onGitHub)(exampleTree, EXAMPLE_GOAL, {
  env: live ? { ANTHROPIC_API_KEY, ANTHROPIC_BASE_URL, CORD_BUDGET: "1" } : {},
  claude: { firstTokenMs: 400 },
  repo: { files: FILES },
});

const shown = new Map<unknown, string>();
let changedAt = Date.now();
for (let going = true; going; await sleep(50)) {
  for (const { key, heading, text } of look()) {
    if (shown.get(key) === heading + text) continue;
    const title = styled("cyan", `▸ ${printable(heading)}${text && shown.has(key) ? " (edited in place)" : ""}`);
    console.log(text ? `\n${title}\n${printable(text).replace(/^(?=.)/gm, "  ")}\n` : title);
    shown.set(key, heading + text);
    changedAt = Date.now();
  }
  const [summary] = Date.now() - changedAt > QUIET_MS ? await stack.runtime.trees.list() : [];
  const tree = summary && (await stack.runtime.tree(summary.id));
  if (!tree) continue;
  const [question] = openQuestions(tree);
  const text = question && (await answerTo(question));
  if (text) await reply(text);
  changedAt = Date.now();

  const isStuck = tree.nodes().some(({ hold }) => hold?.reason.includes("ANTHROPIC_API_KEY"));
  going = question ? text !== undefined : !isFinished(tree.root) && !isStuck;
  if (going) continue;
  const calls = `${stack.claude.requests.length} scripted model calls.`;
  console.log(
    styled(
      "bold",
      live
        ? `${formatDollars(tree.header.spentMicros)} spent.`
        : `That took ${calls} The cost shown is what they would have cost.`,
    ),
  );
  process.exitCode = tree.root.state === "complete" ? 0 : 1;
}
await stack.close();
