import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { create } from "tar";
import type { Engine } from "../../src/engine.ts";
import { defaultSetup } from "../../src/runtime/defaults.ts";
import { SettingsError } from "../../src/runtime/env.ts";
import { BUDGET_SUBJECT } from "../../src/tree/budget.ts";
import { isFinished, type Tree } from "../../src/tree/tree.ts";
import { type Node, ROOT } from "../../src/tree/types.ts";
import { openQuestions } from "../../src/tree/view.ts";
import type { Check } from "./checks.ts";

export const BUDGET_MICROS = 500_000;
const TIME_LIMIT_MS = 5 * 60_000;
const PERSON = { surface: "eval", id: "maintainer", name: "maintainer" };

/** Grows one check's tree, playing the person, and returns it with the claims about it that do not hold. */
export async function evaluate(engine: Engine, check: Check) {
  const { runtime } = engine;
  const key = randomUUID();
  const folder = mkdtempSync(join(tmpdir(), "cord-eval-"));
  for (const [path, text] of Object.entries({ "README.md": "# Sample\n", ...check.files })) {
    mkdirSync(dirname(join(folder, "files", path)), { recursive: true });
    writeFileSync(join(folder, "files", path), text);
  }
  runtime.attach({ name: "eval", archive: async () => create({ cwd: folder }, ["files"]) as any });
  const setup = {
    ...defaultSetup(engine.defaults, { place: key, starter: PERSON, surfaces: {} }),
    instructions: check.instructions ?? "",
    budgetMicros: BUDGET_MICROS,
    maxBudgetMicros: BUDGET_MICROS,
  };
  const repository = { surface: "eval", name: "sample", commit: key, private: true };
  try {
    const outcome = await runtime.start({ goal: check.goal, setup, repository }, key);
    if (outcome.status === "refused") throw new Error(outcome.reason);
    const tree = await play(engine, (await runtime.tree(outcome.tree.id))!, check);
    const claims = { [`completes (${tree.root.reason})`]: tree.root.state === "complete", ...check.judge(tree) };
    return { tree, unmet: Object.keys(claims).filter((claim) => !claims[claim]) };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

async function play({ runtime }: Engine, tree: Tree, { reply = "Use your own judgement." }: Check) {
  const stop = (reason: string) => runtime.submit(tree.id, { type: "stop", node: ROOT, reason });
  const respond = ({ id, question }: Node) =>
    question!.subject === BUDGET_SUBJECT
      ? stop("It ran out of budget.")
      : runtime.submit(tree.id, { type: "answer", node: id, by: PERSON, text: question!.subject ? "No" : reply });
  const cancelTimer = runtime.clock.after(TIME_LIMIT_MS, () => stop("It ran out of time."));
  let wake = () => {};
  const unwatch = runtime.watch(tree.id, () => wake());
  try {
    while (!isFinished(tree.root) || tree.header.reservedMicros > 0) {
      const refused = tree.nodes().find((node) => node.hold && node.attempt?.strikes?.account);
      if (refused) throw new SettingsError(`Stopped by ${refused.hold!.reason}`);
      const [question] = openQuestions(tree);
      if (question) await respond(question);
      else {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
    }
    return tree;
  } finally {
    unwatch();
    cancelTimer();
  }
}
