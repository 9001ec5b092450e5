import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { LLMock } from "@copilotkit/aimock";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { providersSchema } from "../../src/models/models.ts";
import type { Block } from "../../src/models/types.ts";
import { call, say } from "../fakes/script.ts";
import { assistant, failureOf, request, resultsFor, setup, text, user } from "./setup.ts";

const model = "local/org/small";
const prices = { [model]: { input: 1, output: 2, cacheRead: 0.5 } };

async function startAimock() {
  const mock = new LLMock({ port: 0, host: "127.0.0.1" });
  await mock.start();
  onTestFinished(() => mock.stop());
  const providers = { local: { baseUrl: `${mock.url}/v1`, apiKey: "fake-local-key" } };
  return { mock, providers };
}

describe("against aimock", () => {
  test.each([model, "claude-sonnet-5-6"])("%s calls a tool and then answers", async (id) => {
    const { mock, providers } = await startAimock();
    const { models } = await setup(() => [], { providers, prices, claude: { apiKey: "fake", baseUrl: mock.url } });
    mock.on({ hasToolResult: true }, { content: "All done, with a reply long enough to come in pieces." });
    mock.onMessage("root", {
      toolCalls: [{ name: "complete", arguments: '{"result":"forty-two, in several pieces"}' }],
    });

    const onStart = vi.fn();
    const first = await models.call(request({ model: id, onStart }));
    expect(first).toMatchObject({ stop: "finished", content: [{ input: { result: "forty-two, in several pieces" } }] });
    expect(first.costMicros).toBeTypeOf("number");
    expect(onStart).toHaveBeenCalledOnce();
    const messages = [...request().messages, assistant(...first.content), user(...resultsFor(first.content))];
    const second = await models.call(request({ model: id, messages }));
    expect(second.content).toEqual([text("All done, with a reply long enough to come in pieces.")]);
  });

  test("a conversation moves from Claude to another provider and back, unparseable arguments included", async () => {
    const { mock, providers } = await startAimock();
    const { claude, models } = await setup(() => [say("Looking."), call("read_tree")], { providers, prices });
    const bad = { id: "functions.complete:0", name: "complete", arguments: '{"result": ' };
    mock.addFixture({ match: {}, response: { toolCalls: [bad] } });
    const image: Block = { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } };
    const messages = [user(text("See this."), image)];
    for (const id of ["claude-sonnet-5-6", model, model, "claude-sonnet-5-6"]) {
      const { content } = await models.call(request({ model: id, messages }));
      messages.push(assistant(...content), user(...resultsFor(content), text("Go on.")));
    }

    expect(messages[3]!.content).toMatchObject([{ name: "complete", input: '{"result": ' }]);
    expect(claude.rejected).toEqual([]);
    expect(mock.getRequests()[0]!.body).toMatchObject({
      model: "org/small",
      max_tokens: 1000,
      messages: [
        { role: "system" },
        { role: "user", content: [text("See this."), { image_url: { url: "data:image/png;base64,AAAA" } }] },
        { role: "assistant", content: "Looking.", tool_calls: [{ function: { name: "read_tree", arguments: "{}" } }] },
        { role: "tool", content: "ok" },
        { role: "user", content: "Go on." },
      ],
    });
  });

  test.each([
    ["account", 401, { message: "Incorrect API key provided: fake-lo***key" }],
    ["account", 429, { code: "insufficient_quota" }],
    ["busy", 429, {}],
    ["overflow", 400, { code: "context_length_exceeded" }],
    ["rejected", 404, {}],
    ["broken", 500, {}],
  ])("%s for %i %j, and Claude is not held up", async (kind, status, body) => {
    const { mock, providers } = await startAimock();
    const { models } = await setup(() => say("Hello"), { providers, prices });
    mock.nextRequestError(status, body);
    const failure = await failureOf(models.call(request({ model })));
    expect(failure).toMatchObject({ kind, billed: false, message: expect.not.stringContaining("fake-lo") });
    expect(await models.call(request())).toMatchObject({ stop: "finished" });
  });
});

/** For habits of real servers that aimock does not have. `reply` gives chunks, or the message of a 400. */
async function quirkyServer(reply: (body: any) => object[] | string) {
  const seen: { body: any; headers: any }[] = [];
  const server = createServer(async (incoming, response) => {
    const body = await json(incoming);
    seen.push({ body, headers: incoming.headers });
    const answer = reply(body);
    if (typeof answer === "string") response.writeHead(400).end(JSON.stringify({ error: { message: answer } }));
    else response.end(answer.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const providers = { local: { baseUrl: `http://127.0.0.1:${(server.address() as any).port}` } };
  const { models } = await setup(() => [], { providers, prices });
  return { seen, send: () => models.call(request({ model })) };
}

const chunk = (delta: object, finish_reason?: string) => ({ choices: [{ delta, finish_reason }] });

describe("a server that", () => {
  test("reports cached and reasoning tokens is priced for them", async () => {
    const usage = {
      prompt_tokens: 100,
      completion_tokens: 5,
      total_tokens: 120,
      prompt_tokens_details: { cached_tokens: 40 },
    };
    const { send } = await quirkyServer(() => [chunk({ content: "Hi" }, "length"), { choices: [], usage }]);
    expect(await send()).toMatchObject({ stop: "truncated", costMicros: 60 + 40 * 0.5 + 20 * 2 });
  });

  test("reports no usage is charged a token for every byte, its reasoning included", async () => {
    const thought = chunk({ reasoning_content: "é".repeat(200) });
    const { seen, send } = await quirkyServer(() => [thought, chunk({ content: "Hi" }, "stop")]);
    const { content, costMicros } = await send();
    expect(costMicros).toBe(JSON.stringify(seen[0]!.body).length + 2 * (400 + JSON.stringify(content).length));
  });

  test("reports no usage for an unusable reply gives no cost, so that the reservation is charged", async () => {
    const { send } = await quirkyServer(() => [chunk({ content: "Hi" }, "length")]);
    expect((await send()).costMicros).toBeUndefined();
  });

  test("wants max_completion_tokens is given it from then on", async () => {
    const { seen, send } = await quirkyServer((body) =>
      body.max_tokens ? "'max_tokens' is not supported. Use 'max_completion_tokens' instead." : [chunk({}, "stop")],
    );
    await send();
    await send();
    expect(seen.map(({ body }) => body.max_completion_tokens)).toEqual([undefined, 1000, 1000]);
  });

  test("ignores the output limit is cut off", async () => {
    const { send } = await quirkyServer(() => [...Array(5000).fill(chunk({ content: "more " })), chunk({}, "stop")]);
    expect(await send()).toMatchObject({ stop: "truncated", content: [] });
  });

  test("ends its stream early has failed", async () => {
    const { send } = await quirkyServer(() => [chunk({ content: "Half" })]);
    expect(await failureOf(send())).toMatchObject({ kind: "broken", billed: true });
  });

  test("gives two calls one index has made two calls", async () => {
    const part = (id: string) => chunk({ tool_calls: [{ index: 0, id, function: { name: id, arguments: "{}" } }] });
    const { send } = await quirkyServer(() => [part("a"), part("b"), chunk({}, "stop")]);
    expect((await send()).content).toMatchObject([
      { name: "a", input: {} },
      { name: "b", input: {} },
    ]);
  });

  test("needs no key is sent none, and nothing from the environment", async () => {
    for (const name of ["API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"]) vi.stubEnv(`OPENAI_${name}`, "leaked");
    vi.stubEnv("OPENAI_CUSTOM_HEADERS", "X-Extra: leaked");
    onTestFinished(() => void vi.unstubAllEnvs());
    const { seen, send } = await quirkyServer(() => [chunk({}, "stop")]);
    await send();
    expect(JSON.stringify(seen[0]!.headers)).not.toMatch(/leaked|authorization/);
  });
});

test("a provider's model needs both the provider and a price, which may be zero", async () => {
  const providers = providersSchema.parse({ local: { baseUrl: "http://127.0.0.1:1/v1" } });
  const free = { input: 0, output: 0 };
  const { models } = await setup(() => [], { providers, prices: { "local/free": free, "typo/free": free } });
  expect(models.spec("local/free")).toMatchObject({ ...free, cacheRead: 0, cacheWrite: 0 });
  expect([models.spec("local/other"), models.spec("typo/free")]).toEqual([undefined, undefined]);
  expect(models.researchReserveMicros("local/free")).toBeUndefined();
  expect(providersSchema.safeParse({ local: { baseUrl: "localhost:11434" } }).success).toBe(false);
});
