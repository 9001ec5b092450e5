import { describe, expect, onTestFinished, test } from "vitest";
import { type ClaudeOptions, startClaude } from "../fakes/claude.ts";
import { byNode, complete, exampleTree, gate, inOrder, type Script, say } from "../fakes/script.ts";

const cache_control = { type: "ephemeral" };
const user = (content: unknown) => ({ role: "user", content });
const assistant = (content: unknown) => ({ role: "assistant", content });
const text = (words: string, extra = {}) => ({ type: "text", text: words, ...extra });
const marked = (tokens: number, letter = "x") => text(letter.repeat(tokens * 4), { cache_control });
const use = { type: "tool_use", id: "a", name: "t", input: {} };
const result = { type: "tool_result", tool_use_id: "a", content: "ok" };
const tool = { name: "t", input_schema: { type: "object" } };

async function start(script: Script = () => say("Hello"), options: ClaudeOptions = {}) {
  const claude = await startClaude(script, options);
  onTestFinished(claude.close);
  const post = async (body: object, key = claude.apiKey): Promise<any> => {
    const response = await fetch(`${claude.url}/v1/messages`, {
      method: "POST",
      headers: { "x-api-key": key, "anthropic-version": "2026-10-21" },
      body: JSON.stringify({ model: "claude-sonnet-5-6", max_tokens: 500, messages: [user("Hi")], ...body }),
    });
    return { status: response.status, ...((await response.json()) as object) };
  };
  const cached = async (body: object) => {
    const { usage } = await post(body);
    return { read: usage.cache_read_input_tokens, written: usage.cache_creation_input_tokens };
  };
  return { claude, post, cached };
}

describe("the fake Claude rejects", () => {
  test.each([
    ["without tool_result", { messages: [user("a"), assistant([use]), user("b")] }],
    ["without tool_result", { messages: [user("a"), assistant([use]), user([text("b"), result])] }],
    ["unexpected tool_use_id", { messages: [user([result])] }],
    ["ids must be unique", { messages: [user("a"), assistant([use, use]), user([result, result])] }],
    ["pattern", { messages: [user("a"), assistant([{ ...use, id: "a:1" }]), user([result])] }],
    ["non-whitespace", { messages: [user(" ")] }],
    ["non-empty", { messages: [user("a"), assistant([]), user("b")] }],
    ["surrogate", { messages: [user("\ud83d")] }],
    ["prefill", { messages: [user("a"), assistant("b")] }],
    ["Extra inputs", { messages: [{ ...user("a"), cache: true }] }],
    ["temperature", { temperature: 0 }],
    ["tool_choice", { tools: [tool], tool_choice: { type: "any" } }],
    ["thinking.type", { thinking: { type: "enabled", budget_tokens: 1024 } }],
    ["pattern", { tools: [{ ...tool, name: "a.b" }] }],
    ["anyOf", { tools: [{ ...tool, input_schema: { type: "object", anyOf: [] } }] }],
    ["maximum of 4", { messages: [user(Array(5).fill(marked(1)))] }],
    ["max_tokens", { max_tokens: 128_001 }],
    ["too long", { model: "claude-haiku-4-5", messages: [user("word".repeat(200_001))] }],
  ])("with 400: %s", async (reason, body) => {
    const { claude, post } = await start();
    expect((await post(body)).status).toBe(400);
    expect(claude.rejected).toEqual([expect.stringContaining(reason)]);
    expect(claude.spentMicros).toBe(0);
  });

  test("an unknown model and a wrong key", async () => {
    const { post } = await start();
    expect([(await post({ model: "claude-next" })).status, (await post({}, "wrong")).status]).toEqual([404, 401]);
  });

  test("thinking whose prompt has changed, or that has a gap in the middle", async () => {
    const { post } = await start();
    const messages: any[] = [user("Hi")];
    for (let turn = 0; turn < 3; turn++) messages.push(assistant((await post({ messages })).content), user("More"));
    const without = (...indexes: number[]) =>
      messages.map((each, index) => (indexes.includes(index) ? assistant(each.content.slice(1)) : each));
    const statuses = (bodies: object[]) =>
      Promise.all(bodies.map(async (body) => (await post({ messages, ...body })).status));
    const opening = (message: object) => ({ messages: messages.with(0, message) });

    const harmless = [without(1), without(5), without(1, 3, 5)].map((list) => ({ messages: list }));
    expect(await statuses([...harmless, opening(user([text("Hi", { cache_control })]))])).toEqual([200, 200, 200, 200]);
    const changes = [{ system: "New" }, { tools: [tool] }, opening(user("Ho")), { messages: without(3) }];
    expect(await statuses(changes)).toEqual([400, 400, 400, 400]);
  });
});

describe("the fake Claude's cache", () => {
  const system = [marked(1000)];

  test("is billed at the write price, then at the read price, for each model apart", async () => {
    const { claude, post, cached } = await start(() => say("four"), { thinking: false });
    await post({ system });
    await post({ system });
    expect(claude.requests.map((each) => each.costMicros)).toEqual([2500 + 2 + 10, 100 + 2 + 10]);
    expect(await cached({ system, model: "claude-opus-5-6" })).toEqual({ read: 0, written: 1000 });
    expect(await cached({ system, model: "claude-haiku-4-5" })).toEqual({ read: 0, written: 0 });
  });

  test("can be read only once the writing response has started", async () => {
    const writer = gate();
    const { cached } = await start(inOrder(writer.holdStart(say("Slow")), say("Quick")));
    const first = cached({ system });
    await writer.reached;
    expect(await cached({ system })).toEqual({ read: 0, written: 1000 });
    writer.open();
    await first;
  });

  test("lasts five minutes from its last use", async () => {
    let time = 0;
    const { cached } = await start(undefined, { now: () => time });
    const reads: number[] = [];
    for (time of [0, 299_000, 598_000, 899_000]) reads.push((await cached({ system })).read);
    expect(reads).toEqual([0, 1000, 1000, 0]);
  });

  test("looks back 20 positions from a breakpoint", async () => {
    const { cached } = await start();
    await cached({ messages: [user([marked(1000)])] });
    const grownBy = (count: number, letter: string) => ({
      messages: [user([text("x".repeat(4000)), ...Array(count - 1).fill(text(letter)), marked(1)])],
    });
    expect(await cached(grownBy(19, "a"))).toEqual({ read: 1000, written: 19 });
    expect(await cached(grownBy(20, "b"))).toEqual({ read: 0, written: 1020 });
  });
});

describe("a script", () => {
  test("is told the last node named, and how often it has replied since", async () => {
    const echo: Script = ({ node, index, input }) => say(`${node} ${index} ${input}`);
    const { post } = await start(byNode({ root: complete("no"), "*": echo }), { bare: true });
    const messages = [
      user("Your node: root"),
      assistant("a"),
      user("Goal\nYour node: child"),
      assistant([use]),
      user([result]),
    ];
    expect((await post({ messages })).content).toEqual([text("child 1 ok")]);
  });

  test("for the example carries the person's answer through to the end", async () => {
    const { post } = await start(exampleTree, { thinking: false });
    const resultOf = async (...messages: object[]) => (await post({ messages })).content[0].input.result;
    const analysis = await resultOf(user("Answer: <1K\nAnswer: 1K-10K\nYour node: analysis"));
    const recommendation = await resultOf(user(`${analysis}\nYour node: recommendation`));
    const answer = await resultOf(user("Your node: root"), assistant("Planned."), user("Answer: 1K-10K"));
    for (const each of [analysis, recommendation, answer]) expect(each).toContain("1K-10K");
  });
});
