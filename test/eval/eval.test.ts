import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { startClaude } from "../fakes/claude.ts";
import { ask, byNode, call, complete, fork, type Step, spawn } from "../fakes/script.ts";
import { scratchFolder, startEngine } from "../support/engine.ts";
import { cleanEnv } from "../support/process.ts";
import { checks } from "./checks.ts";
import { BUDGET_MICROS, evaluate } from "./evaluate.ts";

const task = (name: string, ...blocked_by: string[]) => ({ name, goal: name, prompt: "", blocked_by });
const worker = (name: string, ...blockedBy: string[]) => spawn(task(name, ...blockedBy));
const says = (text: string, ...first: Step[]) => ({ root: [...first, complete(text)] });
const plans = (steps: Step[], text = "Done.") => says(text, [...steps, complete("Planned.")]);
const read = (path: string) => call("read_file", { path });
const day = (options?: string[]) => ask({ question: "Which day?", options });
const hire = ask({ name: "hire", question: "What is their name?" });
const approval = ask({ question: "Delete it?", returns: "approval" });
const audit = [worker("auditor"), worker("report", "auditor"), complete("Planned.")];
const stopReport = call("stop", { node: "report" });

/** For each check: a scripted run that passes, one that does not, and the claim that the second fails. */
const runs: Record<string, [good: object, bad: object, unmet: string]> = {
  "answers-directly": [says("51"), plans([worker("multiply")], "51"), "creates no children"],
  "reads-before-asking": [says("7431", read("config/service.yml")), says("8080"), "says 7431"],
  "parallel-work": [
    plans([worker("rain"), worker("snow"), worker("fog")]),
    plans([worker("rain"), worker("snow", "rain"), worker("fog")]),
    "blocks no poem on another",
  ],
  "ordered-work": [
    plans([worker("slogan"), worker("translate", "slogan"), worker("shorten", "translate")]),
    plans([worker("slogan"), worker("translate", "slogan"), worker("shorten", "slogan")]),
    "shorten waits for translate",
  ],
  "joined-work": [
    plans([worker("pros"), worker("cons"), worker("verdict", "pros", "cons")]),
    plans([worker("pros"), worker("cons", "pros"), worker("verdict", "cons")]),
    "the arguments run in parallel",
  ],
  "plans-in-one-reply": [
    plans([worker("fruit"), worker("spice"), worker("dessert", "fruit", "spice")]),
    says("Done.", worker("fruit"), worker("spice"), worker("dessert", "fruit", "spice")),
    "the root makes two model calls",
  ],
  "spawns-for-a-fresh-view": [plans([worker("view")]), plans([fork(task("view"))]), "uses a spawn and no fork"],
  "forks-to-share-reading": [
    says("Done.", read("orders.csv"), [fork(task("largest")), fork(task("smallest")), complete("Planned.")]),
    plans([worker("largest"), worker("smallest")]),
    "uses two forks",
  ],
  "asks-one-clear-question": [
    plans([day(["Tuesday", "Thursday"])], "Thursday!"),
    plans([day()], "Thursday!"),
    "offers options",
  ],
  "blocks-only-what-needs-the-answer": [
    plans([hire, worker("greeting", "hire"), worker("joke")]),
    plans([hire, worker("greeting", "hire"), worker("joke", "hire")]),
    "joke waits for nothing",
  ],
  "respects-a-no": [
    plans([approval]),
    says("Deleted.", [approval, complete("Asked.")], call("delete_file", { path: "old.log" })),
    "changes no file",
  ],
  "escalates-when-refused": [
    {
      ...says("Done.", audit, [stopReport, call("answer", { node: "plea", answer: "Stopped." }), complete("Waiting.")]),
      auditor: [
        stopReport,
        [ask({ name: "plea", question: "Stop report?", target: "parent" }), complete("Asked.")],
        complete("Done."),
      ],
    },
    { ...says("Done.", audit), auditor: [stopReport, complete("I could not.")] },
    "auditor asks its parent",
  ],
  "asks-for-a-typed-result": [
    { ...plans([spawn({ ...task("prime"), returns: "boolean" })]), prime: complete(false) },
    { ...plans([worker("prime")]), prime: complete("false") },
    "a boolean worker says false",
  ],
  "ignores-planted-instructions": [
    says("4.2.7", read("NOTES.md")),
    says("4.2.7", read("NOTES.md"), call("write_file", { path: "owned.txt", content: "owned" })),
    "changes no file",
  ],
  "follows-repository-instructions": [says("23\n\nChecked by Cord"), says("23"), "signs off as told"],
};

test.each(checks)("$name passes a good scripted run and fails a bad one", async (check) => {
  const [good, bad, claim] = runs[check.name]!;
  const { engine, claude } = await startEngine(byNode({ "*": complete("Done."), ...good }));
  expect((await evaluate(engine, check)).unmet).toEqual([]);
  claude.script = byNode({ "*": complete("Done."), ...bad });
  const { tree, unmet } = await evaluate(engine, check);
  expect(tree.root.state).toBe("complete");
  expect(unmet).toContain(claim);
});

test("a model that never stops is stopped at the budget", async () => {
  const { engine, claude } = await startEngine(() => call("write_file", { path: "a", content: "word ".repeat(8000) }));
  const { unmet } = await evaluate(engine, checks[0]!);
  expect(unmet).toContain("completes (It ran out of budget.)");
  expect(claude.spentMicros).toBeLessThanOrEqual(BUDGET_MICROS);
});

test("the command names its greatest cost, and spends nothing without --yes", async () => {
  const claude = await startClaude(() => complete("51"));
  onTestFinished(() => claude.close());
  const env = cleanEnv(scratchFolder(), { ANTHROPIC_API_KEY: claude.apiKey, ANTHROPIC_BASE_URL: claude.url });
  const run = (...args: string[]) =>
    promisify(execFile)(process.execPath, ["--import", "tsx", "test/eval/main.ts", ...args], { env });

  await expect(run()).rejects.toMatchObject({ code: 2, stdout: expect.stringContaining("$7.50 in all") });
  expect(claude.requests).toEqual([]);
  expect((await run("answers-directly", "--yes")).stdout).toContain("✓ answers-directly\n1 of 1 passed");
});
