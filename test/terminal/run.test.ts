import { join } from "node:path";
import { LLMock } from "@copilotkit/aimock";
import { expect, onTestFinished, test } from "vitest";
import {
  ask,
  byNode,
  call,
  complete,
  EXAMPLE_GOAL,
  exampleTree,
  fork,
  gate,
  httpError,
  spawn,
} from "../fakes/script.ts";
import { runCord } from "../support/process.ts";
import { project, succeeded, terminal } from "./fixture.ts";

const echo = ({ input }: { input: string }) => complete(input);
const twoQuestions = byNode({
  root: [
    [
      ask({ name: "colour", question: "Which colour?", options: ["Red", "Blue"] }),
      ask({ name: "size", question: "Which size?", options: ["10", "2", "5"] }),
    ],
    complete("Asked."),
    complete("Done."),
  ],
});
const resultsIn = (stdout: string) =>
  Object.fromEntries(JSON.parse(stdout).nodes.map(({ name, result }: any) => [name, result]));

test("the example tree asks its question and prints only the answer on stdout, in six calls", async () => {
  const { start, claude } = await terminal(exampleTree);
  const cord = await start(["run", EXAMPLE_GOAL]);
  await cord.until(/Question #4: How many concurrent users do you serve\?\n {2}1\. <1K\n {2}2\. 1K-10K/);
  cord.type("2");

  const { stdout, stderr } = succeeded(await cord.exited);
  expect(stdout).toMatch(/^\*\*Migrate in part\.\*\* At 1K-10K concurrent users.*\n$/);
  expect(stderr).toContain("  ○ #6 [pending] SPAWN Write migration recommendation\n    blocked-by: #5\n");
  expect(stderr).toMatch(/Spent \$0\.\d\d of \$5\.00/);
  expect(claude.requests).toHaveLength(6);
  expect(claude.rejected).toEqual([]);
});

test("a three-level tree runs from a plan file, and --json describes it", async () => {
  const { run, write } = await terminal(
    byNode({
      root: [[spawn({ name: "middle", goal: "Middle", prompt: "" }), complete("Planned.")], echo],
      middle: [[fork({ name: "leaf", goal: "Leaf", prompt: "" }), complete("Planned.")], echo],
      leaf: complete("From the leaf."),
    }),
  );
  write({ "plan.md": "# Plan\r\nGo deep.\r\n" });
  const tree = JSON.parse(succeeded(await run(["run", "plan.md", "--budget", "2.5", "--json"])).stdout);
  expect(tree).toMatchObject({ state: "complete", budgetMicros: 2_500_000, branch: null });
  expect(tree.answer).toContain("From the leaf.");
  expect(tree.nodes).toMatchObject([{ goal: "# Plan\nGo deep." }, { parent: 1 }, { parent: 2, kind: "fork" }]);
});

test("a tree runs against a model server that we did not write", async () => {
  const mock = new LLMock({ port: 0, host: "127.0.0.1" });
  const reply = (sign: string, ...calls: [string, object][]) =>
    mock.addFixture({
      match: { predicate: ({ messages }) => JSON.stringify(messages).includes(sign) },
      response: { toolCalls: calls.map(([name, input]) => ({ name, arguments: JSON.stringify(input) })) },
    });
  reply("Counted 47", ["complete", { result: "There are 47." }]);
  reply("Your node: count", ["complete", { result: "Counted 47" }]);
  reply(
    "Your node: root",
    ["spawn", { name: "count", goal: "Count", prompt: "" }],
    ["complete", { result: "Planned." }],
  );
  const env = { ANTHROPIC_API_KEY: "fake", ANTHROPIC_BASE_URL: await mock.start() };
  onTestFinished(() => mock.stop());

  const { stdout } = succeeded(await runCord(["run", "How many endpoints?"], { cwd: project().cwd, env }));
  expect(stdout).toBe("There are 47.\n");
});

test("piped lines answer the questions in turn", async () => {
  const { run } = await terminal(twoQuestions);
  const { stdout } = succeeded(await run(["run", "Order", "one", "--json"], { input: "\ufeffGreen, please\r\n\r\n2" }));
  expect(resultsIn(stdout)).toMatchObject({ colour: "Green, please", size: "2" });
});

test("at the end of input it says how to resume, and resuming asks only what is still open", async () => {
  const { run } = await terminal(twoQuestions);
  const first = await run(["run", "Order one"], { input: " blue \n" });
  expect(first).toMatchObject({ code: 3, stdout: "" });
  const [, id] = /no answer to #3\. Answer it with: cord resume (\w+)/.exec(first.stderr)!;

  const second = succeeded(await run(["resume", id!.slice(0, 6), "--json"], { input: "c\n" }));
  expect(second.stderr).not.toContain("Question #2");
  expect(resultsIn(second.stdout)).toMatchObject({ colour: "Blue", size: "5" });
  expect(await run(["resume"])).toMatchObject({ code: 2, stderr: expect.stringContaining("no unfinished run") });
});

test("a number piped in ahead does not raise the budget, and resume --budget does", async () => {
  const { run, claude } = await terminal(() => complete("Done."));
  const first = await run(["run", "Do it", "--budget", "0.001"], { input: "1\n".repeat(50) });
  expect(first).toMatchObject({ code: 3, stderr: expect.stringContaining("--budget USD sets a new total") });
  expect(claude.requests).toEqual([]);
  const raised = await run(["resume", "--budget", "80"], { env: { CORD_MAX_BUDGET: "1", CORD_DAILY_BUDGET: "0.001" } });
  expect(succeeded(raised).stderr).toContain("of $80.00");
});

test("Ctrl-C keeps the reply in flight, and only one process runs a tree", async () => {
  const slow = gate();
  const { start, run, claude } = await terminal((turn) =>
    turn.prompt.includes("Be slow") ? slow.hold(complete("Slow."))(turn) : complete("Quick."),
  );
  const cord = await start(["run", "Be slow"]);
  await slow.reached;
  expect(await run(["run", "Be quick"])).toMatchObject({ code: 0, stdout: "Quick.\n" });
  expect(await run(["resume"])).toMatchObject({ code: 2, stderr: expect.stringContaining("Another Cord process") });

  cord.child.kill("SIGINT");
  const [, id] = await cord.until(/cord resume (\w+)\nWaiting for the model calls/);
  slow.open();
  expect((await cord.exited).code).toBe(130);
  expect(succeeded(await run(["resume", id!])).stdout).toBe("Slow.\n");
  expect(claude.requests).toHaveLength(2);
});

test("a second Ctrl-C stops at once, and the run can still be resumed", async () => {
  const slow = gate();
  const { start, run, claude } = await terminal(slow.hold(complete("Never.")));
  const cord = await start(["run", "Be slow"]);
  await slow.reached;
  cord.child.kill("SIGINT");
  await cord.until(/Ctrl-C stops at once/);
  cord.child.kill("SIGINT");
  expect((await cord.exited).code).toBe(130);
  claude.script = () => complete("Done.");
  expect(succeeded(await run(["resume"])).stdout).toBe("Done.\n");
});

test("a wrong key says so and stops, and the run carries on once it is right", async () => {
  const { run } = await terminal(() => complete("Done."));
  const env = { DATABASE_URL: "postgres://127.0.0.1:1/unused" };
  const first = await run(["run", "Do it"], { env: { ...env, ANTHROPIC_API_KEY: "sk-ant-wrong" } });
  expect(first).toMatchObject({ code: 3, stderr: expect.stringMatching(/correct ANTHROPIC_API_KEY.\n.*cord resume/) });
  expect(succeeded(await run(["resume"], { env })).stdout).toBe("Done.\n");
});

test("a failed root prints no answer", async () => {
  const { run } = await terminal(() => httpError(400, { message: "Scripted refusal" }));
  const { code, stdout, stderr } = await run(["run", "Do it"]);
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr).toMatch(/The run failed\..*Scripted refusal/);
});

test("a model's escapes reach neither stdout nor stderr", async () => {
  const text = "a\u001b[2Jb\u001b]0;title\u0007c\u009b1Ad\u0008";
  const { run } = await terminal(
    byNode({ root: [[ask({ question: text, options: [text] }), complete("Asked.")], complete(text)] }),
  );
  const { stdout, stderr } = succeeded(await run(["run", "Do it"], { input: "1\n" }));
  expect(stdout).toBe("abcd\n");
  expect(stderr.replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
});

test("changes end on a branch, and the checkout looks as it did", async () => {
  const { run, git, write, cwd, claude } = await terminal(
    byNode({
      root: [call("edit_file", { path: "src/a.txt", old_text: "edited", new_text: "fixed" }), complete("Fixed.")],
    }),
    { "src/a.txt": "first\n", "AGENTS.md": "Always use tabs." },
  );
  write({ "src/a.txt": "edited\n" });
  const { stdout } = succeeded(await run(["run", "Fix the file", "--json"], { cwd: join(cwd, "src") }));
  const { branch, id } = JSON.parse(stdout);
  expect(branch).toBe(`cord/fix-the-file-${id.slice(0, 8)}`);
  expect(git("show", `${branch}:src/a.txt`)).toBe("fixed");
  expect(git("status", "--short", "--branch")).toBe("## main\n M src/a.txt");
  expect(git("for-each-ref", "refs/cord")).toBe("");
  expect(claude.requests[0]!.prompt).toContain("Always use tabs.");
});

test.each([
  [["Do it", "--budget", "lots"], "--budget must be an amount in dollars"],
  [["Do it", "--budget", ""], "--budget is empty"],
  [["Do it", "--max-nodes", "0"], "--max-nodes must be a whole number"],
  [["Do it", "--model", "claude-unknown"], "Check --model"],
  [[" "], "The goal is empty"],
  [["missing.md"], "The plan missing.md does not exist"],
])("cord run %j is refused and costs nothing", async (args, message) => {
  const { run, claude } = await terminal(exampleTree);
  expect(await run(["run", ...args])).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
  expect(claude.requests).toEqual([]);
});
