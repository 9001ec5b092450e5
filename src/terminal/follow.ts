import type { Runtime } from "../runtime/runtime.ts";
import { dueAt } from "../tree/lifecycle.ts";
import { isFinished, type Tree } from "../tree/tree.ts";
import type { Node, NodeId } from "../tree/types.ts";
import { openQuestions } from "../tree/view.ts";
import { oneLine } from "./render.ts";
import { openScreen } from "./screen.ts";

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
  let asking: typeof import("./questions.ts") | undefined;
  let question: Node | undefined;

  try {
    while (!isFinished(tree.root)) {
      // Reading answers takes a Markdown parser, which a run without questions need not wait for.
      if (!asking && tree.questions().length > 0) asking = await import("./questions.ts");
      if (interrupt.aborted) return { why: "interrupted" };
      const reason = accountProblem();
      if (reason) return { why: "account", reason };

      const open = openQuestions(tree);
      question = open.find(({ id }) => id === question?.id) ?? open[0];
      screen.draw(tree, question && asking?.promptFor(question, open.length - 1));

      const [line] = lines;
      const text = line && question && asking?.answerIn(line.text, question, line.shown === question.id);
      if (line && isStray(line, tree, question)) {
        lines.shift();
        screen.say(`Not used, because it was not typed for a question that is open now: ${oneLine(line.text)}`);
      } else if (question && text) {
        lines.shift();
        const by = tree.setup.starter;
        const outcome = await runtime.submit(tree.id, { type: "answer", node: question.id, by, text });
        if (outcome.status === "refused") screen.say(outcome.reason);
      } else if (question && (inputEnded || line) && !canMove(tree)) {
        return { why: "unanswered", question };
      } else if (!isFinished(tree.root)) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
    }
    return { why: "finished" };
  } finally {
    unwatch();
    screen.close(tree);
  }
}

/** A pipe's lines may be sent ahead and wait their turn, so one is stray only if its question ended without it. */
function isStray({ shown }: Line, tree: Tree, question?: Node): boolean {
  if (process.stdin.isTTY) return shown === undefined || shown !== question?.id;
  const meant = shown === undefined ? undefined : tree.node(shown);
  return meant !== undefined && isFinished(meant) && typeof meant.question?.answeredBy !== "object";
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
