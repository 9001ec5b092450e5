import { join } from "node:path";
import { Client, InMemoryTransport } from "@modelcontextprotocol/client";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { protocolTools } from "../../src/agent/protocol-tools.ts";
import { CheckoutHost } from "../../src/cli/mcp.ts";
import { createLog } from "../../src/log.ts";
import { createMcpServer } from "../../src/mcp/server.ts";
import { readSettings } from "../../src/settings.ts";
import { startClaude } from "../fakes/claude.ts";
import { ask, byNode, call, complete, gate, type Script } from "../fakes/script.ts";
import { scratchFolder } from "../support/engine.ts";

/** The official client, in this process. `fillIn` plays its user, for a client that has forms. */
async function connect(script: Script, { goal = "Plan the launch", env = {}, fillIn }: any = {}) {
  const folder = scratchFolder();
  const claude = await startClaude(script);
  const settings = readSettings({
    DATABASE_URL: join(folder, "cord.db"),
    ANTHROPIC_API_KEY: claude.apiKey,
    ANTHROPIC_BASE_URL: claude.url,
    ...env,
  });
  const host = new CheckoutHost(settings, folder, createLog("silent"));
  const client = new Client({ name: "test", version: "1" }, { capabilities: fillIn ? { elicitation: {} } : {} });
  if (fillIn) client.setRequestHandler("elicitation/create", ({ params }) => fillIn(params));
  const [near, far] = InMemoryTransport.createLinkedPair();
  await createMcpServer(protocolTools, host, goal).connect(far);
  await client.connect(near);
  onTestFinished(async () => {
    await client.close();
    await host.close();
    await claude.close();
    expect(claude.rejected).toEqual([]);
  });
  const use = async (name: string, input = {}, options = {}) => {
    const { content, isError }: any = await client.callTool({ name, arguments: input }, options);
    return `${isError ? "ERROR " : ""}${content[0].text}`;
  };
  const spawn = (name: string, more = {}) => use("spawn", { name, goal: name, prompt: "Do it.", ...more });
  return { client, claude, use, spawn };
}

test("the client lists the agents' own tool table, and calls the five primitives", async () => {
  const { client, use, spawn } = await connect(
    byNode({ venue: complete("The hall."), poster: ({ prompt }) => complete(`Saw hall: ${prompt.includes("hall")}`) }),
  );
  const { tools } = await client.listTools();
  for (const { name, description, input } of protocolTools) {
    const { $schema, ...inputSchema } = z.toJSONSchema(input, { io: "input" });
    expect(tools.find((tool) => tool.name === name)).toMatchObject({ description, inputSchema });
  }
  expect(client.getInstructions()).toMatch(/Your goal: Plan the launch.*forks do not inherit/s);

  expect(await spawn("venue")).toBe("Created venue.");
  expect(await use("complete", { result: "Too soon" })).toContain("call wait");
  expect(await use("wait")).toContain('<outcome node="venue" state="complete">\nThe hall.');
  await use("fork", { name: "poster", goal: "Poster", prompt: "Draw it." });
  expect(await use("wait")).toContain("Saw hall: true");
  await use("ask", { name: "day", question: "Which day?", options: ["Monday", "Friday"] });
  expect(await use("wait")).toContain("Question for your user: Which day?\nOptions: Monday | Friday");
  await use("relay_answer", { node: "day", answer: " friday" });
  expect(await use("wait")).toContain("Answer: Friday");
  expect(await use("complete", { result: "Friday, in the hall." })).toBe("Complete.");
  expect(await spawn("late")).toMatch(/^ERROR This tree has finished/);
});

test("a client with no goal starts trees, one after another", async () => {
  const { use, spawn } = await connect(() => complete("Done."), { goal: "" });
  expect(await use("read_tree")).toMatch(/^ERROR There is no tree yet/);
  expect(await use("continue_tree")).toMatch(/^ERROR No such unfinished tree/);
  expect(await use("start_tree", { goal: " " })).toMatch(/^ERROR The goal is empty/);
  await use("start_tree", { goal: "First" });
  expect(await use("start_tree", { goal: "Second" })).toMatch(/^ERROR Finish this tree first/);
  await use("complete", { result: "Nothing to do." });

  const [, ...created] = await Promise.all([use("start_tree", { goal: "Second" }), spawn("a"), spawn("b"), spawn("c")]);
  expect(created).toEqual(["Created a.", "Created b.", "Created c."]);
  expect(await use("wait")).toContain("3 of 3 tasks finished");
  expect(await use("read_tree")).toMatch(/^root \[active\] goal: Second/);
});

test("the client and its children have an agent's authority, and no more", async () => {
  const { use, spawn } = await connect(
    byNode({ child: [call("stop", { node: "day" }), ({ results }) => complete(`Refused: ${results[0]!.isError}`)] }),
  );
  await use("ask", { name: "day", question: "Which day?" });
  await spawn("child");
  expect(await use("stop", { node: "root" })).toMatch(/^ERROR/);
  expect(await use("answer", { node: "day", answer: "Monday" })).toMatch(/^ERROR/);
  expect(await use("relay_answer", { node: "child", answer: "Done" })).toMatch(/^ERROR No question named/);
  expect(await use("spawn", { goal: "No prompt" })).toMatch(/^ERROR.*prompt/s);
  await use("relay_answer", { node: "day", answer: "Monday" });
  expect(await use("wait")).toContain("Refused: true");
});

test("a question put to the root ends its wait", async () => {
  const { use, spawn } = await connect(
    byNode({
      child: [
        [ask({ name: "tone", question: "Formal?", target: "parent" }), complete("Asked.")],
        ({ input }) => complete(input.match(/Answer: .*/)![0]),
      ],
    }),
  );
  await spawn("child");
  expect(await use("wait")).toContain("child asks you: Formal?");
  await use("answer", { node: "tone", answer: "Very" });
  expect(await use("wait")).toContain("Answer: Very");
});

test("a wait is bounded, reports progress, and loses nothing when it is cancelled", async () => {
  const slow = gate();
  const { use, spawn } = await connect(byNode({ quick: complete("Quick."), slow: slow.hold(complete("Slow.")) }));
  await spawn("slow");
  expect(await use("wait", { seconds: 0.01 })).toContain("- slow: working");
  await spawn("quick");
  await expect.poll(() => use("read_tree")).toContain("quick [complete]");

  const cancel = new AbortController();
  const onprogress = ({ message }: any) => cancel.abort(message);
  await expect(use("wait", {}, { signal: cancel.signal, onprogress })).rejects.toThrow("1 of 2 tasks finished");
  slow.open();
  expect(await use("wait")).toMatch(/Slow\..*Quick\./s);
});

const tooLittle = { CORD_BUDGET: "0.02" };

test("the client's model can refuse more budget, but not grant it", async () => {
  const { claude, use, spawn } = await connect(() => complete("Done."), { env: tooLittle });
  await spawn("child");
  expect(await use("wait")).toContain("Only the user can grant this");
  for (const answer of ["Add $0.02", "1", "yes"]) {
    expect(await use("relay_answer", { node: "budget", answer })).toMatch(/^ERROR Only the user/);
    expect(await use("answer", { node: "budget", answer })).toMatch(/^ERROR/);
  }
  await use("relay_answer", { node: "budget", answer: "Wrap up with what there is" });
  expect(await use("wait")).toContain("The budget ran out.");
  expect(await use("complete", { result: "Nothing was found." })).toBe("Complete.");
  expect(claude.requests).toEqual([]);
});

test("the user grants budget in a form, which opens again if it was dismissed", async () => {
  const replies = [{ action: "cancel" }, { action: "accept", content: { choice: "Add $0.02" } }];
  const { use, spawn } = await connect(() => complete("Done."), { env: tooLittle, fillIn: () => replies.shift() });
  await spawn("child");
  expect(await use("wait")).toContain("Only the user can grant this");
  expect(await use("wait")).toContain("of $0.04 spent");
  expect(await use("wait")).toContain("1 of 1 tasks finished");
});
