import type { Runtime } from "../runtime/runtime.ts";
import { dueAt } from "../tree/lifecycle.ts";
import { isCordsOwn, isFinished, type Tree } from "../tree/tree.ts";
import type { Node, NodeId } from "../tree/types.ts";
import { openQuestions } from "../tree/view.ts";
import { oneLine } from "./render.ts";
import { openScreen, type Prompt } from "./screen.ts";

export type Stop =
  { why: "finished" | "interrupted" } | { why: "unanswered"; question: Node } | { why: "account"; reason: string };

interface Line {
  text: string;
  shown?: NodeId;
}

/** Shows a running tree and puts its questions to the person, one at a time, until there is a reason to stop. */
export async function follow(runtime: Runtime, tree: Tree, interrupt: AbortSignal): Promise<Stop> {
  const lines: Line[] = [];
  let inputEnded = false;
  let wake = (): void => {};
  const listener = {
    line(text: string, shown?: NodeId): void {
      if (text.trim()) lines.push({ text: text.trim(), shown });
      wake();
    },
    end(): void {
      inputEnded = true;
      wake();
    },
  };
  const accountProblem = watchAccount(tree);
  const screen = await openScreen(listener, runtime.clock);
  const unwatch = runtime.watch(tree.id, () => wake());
  interrupt.addEventListener("abort", () => wake());

  /** Keeps only the lines that may answer this question. A pipe's lines are sent ahead, and wait their turn. */
  function dropStrays(question?: Node): void {
    if (!process.stdin.isTTY && lines[0]?.shown === undefined) return;
    while (lines[0] && !isFor(lines[0], question)) {
      screen.say(`Not used, because it was not typed for a question that is open now: ${oneLine(lines[0].text)}`);
      lines.shift();
    }
  }

  function isFor({ shown }: Line, question?: Node): boolean {
    if (process.stdin.isTTY) return shown !== undefined && shown === question?.id;
    // A pipe may send several answers at once, so its line is stray only if its question ended without one.
    return (
      shown === undefined || !isFinished(tree.node(shown)) || typeof tree.node(shown).question?.answeredBy === "object"
    );
  }

  try {
    for (let prompt: Prompt | undefined; ; ) {
      const woken = new Promise<void>((resolve) => {
        wake = resolve;
      });
      if (isFinished(tree.root)) return { why: "finished" };
      if (interrupt.aborted) return { why: "interrupted" };
      const reason = accountProblem();
      if (reason) return { why: "account", reason };

      const open = openQuestions(tree);
      const question = open.find(({ id }) => id === prompt?.node) ?? open[0];
      // Reading answers takes a Markdown parser, which a run without questions need not wait for.
      const asking = question && { question, ...(await import("./questions.ts")) };
      prompt = asking && { node: asking.question.id, text: asking.questionText(asking.question, open.length - 1) };
      dropStrays(question);
      screen.draw(tree, prompt);

      const [line] = lines;
      if (asking && line) {
        // A `1` that was piped in for an agent's question must not raise the budget or approve anything.
        const wasForeseen = line.shown === question.id || asking.spellsOption(line.text, question);
        if (wasForeseen || !isCordsOwn(question)) {
          lines.shift();
          const text = asking.answerIn(line.text, question);
          const outcome = await runtime.submit(tree.id, {
            type: "answer",
            node: question.id,
            by: tree.setup.starter,
            text,
          });
          if (outcome.status === "refused") screen.say(outcome.reason);
          continue;
        }
      }
      if (question && (inputEnded || line) && !canMove(tree)) return { why: "unanswered", question };
      await woken;
    }
  } finally {
    unwatch();
    screen.close(tree);
  }
}

/** Whether anything will happen without a person. */
function canMove(tree: Tree): boolean {
  return tree.nodes().some((node) => node.state === "active" || node.calls.length > 0 || dueAt(node) !== undefined);
}

/** Returns a function that says why the provider refuses the account, if it has done so since this call. */
function watchAccount(tree: Tree): () => string | undefined {
  const strikes = (node: Node): number => node.attempt?.strikes?.account ?? 0;
  const before = new Map(tree.nodes().map((node) => [node.id, strikes(node)]));
  return () => {
    const held = tree.nodes().filter((node) => node.hold && strikes(node) > 0);
    return held.find((node) => strikes(node) !== before.get(node.id))?.hold?.reason;
  };
}
