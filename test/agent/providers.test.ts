import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { LLMock } from "@copilotkit/aimock";
import { expect, onTestFinished, test } from "vitest";
import { byNode, complete, fork, type Script } from "../fakes/script.ts";
import { scratchFolder, startEngine } from "../support/engine.ts";

const USAGE = { prompt_tokens: 1_000, completion_tokens: 100, total_tokens: 1_100 };
const toolCall = (name: string, input = {}) => ({ name, arguments: JSON.stringify(input) });

/** `fast` is a model on aimock. The other tiers are the scripted Claude, which refuses what the API would. */
async function startMixed(script: Script, price: object, env = {}) {
  const mock = new LLMock({ port: 0, host: "127.0.0.1" });
  await mock.start();
  onTestFinished(() => mock.stop());
  const CORD_CONFIG = join(scratchFolder(), "cord.json");
  const config = { providers: { local: { baseUrl: `${mock.url}/v1` } }, prices: { "local/small": price } };
  writeFileSync(CORD_CONFIG, JSON.stringify(config));
  return { mock, cord: await startEngine(script, { env: { CORD_CONFIG, CORD_MODEL_FAST: "local/small", ...env } }) };
}

test("one tree forks from Claude to another provider and back, and each is charged at its own price", async () => {
  const { mock, cord } = await startMixed(
    byNode({
      root: [
        [fork({ name: "draft", goal: "Draft", prompt: "", model: "fast" }), complete("The password is swordfish.")],
        ({ input }) => complete(input),
      ],
      review: ({ prompt }) => complete(`Inherited: ${prompt.match(/swordfish|Drafted in haste/g)}`),
    }),
    { input: 1, output: 2 },
  );
  const review = toolCall("fork", { name: "review", goal: "Review", prompt: "", model: "deep" });
  mock.onMessage("Inherited: swordfish,Drafted in haste", { content: "Reviewed.", usage: USAGE });
  mock.onMessage("Your node: draft", {
    toolCalls: [review, toolCall("complete", { result: "Drafted in haste" })],
    usage: USAGE,
  });

  const tree = await (await cord.start("Write it")).finished();
  expect(tree.root.result).toContain("Reviewed.");
  const sent = JSON.stringify(mock.getRequests()[0]!.body);
  expect(sent).toContain("swordfish");
  expect(sent).not.toContain("signature");
  expect(tree.named("draft")!.costMicros).toBe(2 * (1_000 + 100 * 2));
  expect(tree.header.spentMicros).toBeCloseTo(cord.claude.spentMicros + 2_400, -1);
});

const delegates = byNode({
  root: [[fork({ name: "loop", goal: "Loop", prompt: "", model: "fast" }), complete("Planned.")], complete("Done.")],
});

test("the budget holds against a provider's model that never finishes", async () => {
  const { mock, cord } = await startMixed(delegates, { input: 3, output: 30 }, { CORD_BUDGET: "0.30" });
  const usage = { prompt_tokens: 2_000, completion_tokens: 1_000, total_tokens: 3_000 };
  mock.addFixture({ match: {}, response: { toolCalls: [toolCall("read_tree")], usage } });
  const run = await cord.start("Write it");
  await run.answer("wrap up");

  const tree = await run.finished();
  expect(tree.root.result).toBe("Done.");
  expect(mock.getRequests().length).toBeGreaterThan(2);
  expect(mock.getRequests().length * 36_000 + cord.claude.spentMicros).toBeLessThanOrEqual(300_000);
});

test.each([
  ["free", { input: 0, output: 0 }, 0],
  ["cheap", { input: 0.1, output: 4 }, 100_000],
])("a %s model that reports no usage takes thirty calls on a small budget", async (_, price, mostMicros) => {
  const { mock, cord } = await startMixed(delegates, price, { CORD_BUDGET: "0.30" });
  const usage = { prompt_tokens: 0, completion_tokens: 0, total_tokens: 0 };
  const isLast = ({ messages }: any) => messages.filter(({ role }: any) => role === "assistant").length === 30;
  mock.addFixture({ match: { predicate: isLast }, response: { content: "Looped.", usage } });
  mock.addFixture({ match: {}, response: { toolCalls: [toolCall("read_tree")], usage } });

  const loop = (await (await cord.start("Write it")).finished()).named("loop")!;
  expect(loop.result).toBe("Looped.");
  expect(loop.attempt!.size.counted).toBeUndefined();
  expect(loop.costMicros).toBeGreaterThanOrEqual(mostMicros / 10);
  expect(loop.costMicros).toBeLessThanOrEqual(mostMicros);
});
