import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createModels } from "../../src/models/models.ts";
import { pricesSchema } from "../../src/models/prices.ts";
import { type Message, ModelError } from "../../src/models/types.ts";
import { MODELS } from "../fakes/claude-billing.ts";
import { brokenStream, call, complete, gate, httpError, refuse, say, stopWith, streamError } from "../fakes/script.ts";
import { assistant, failureOf, manualClock, request, resultsFor, SONNET, setup, text, user } from "./setup.ts";

describe("a call to Claude", () => {
  test("gives thinking, text and calls that can be sent back as they are", async () => {
    const { claude, models } = await setup(() => [say("Done 🎉"), say(" "), complete("42"), call("read_tree")]);
    const onStart = vi.fn();
    const { content, stop } = await models.call(request({ onStart }));
    expect(stop).toBe("finished");
    expect(onStart).toHaveBeenCalledOnce();
    expect(content).toMatchObject([{ type: "thinking" }, text("Done 🎉"), { input: { result: "42" } }, { input: {} }]);

    await models.call(
      request({ messages: [...request().messages, assistant(...content), user(...resultsFor(content))] }),
    );
    expect(claude.rejected).toEqual([]);
  });

  test.each([
    ["end_turn", "finished"],
    ["stop_sequence", "finished"],
    ["pause_turn", "paused"],
    ["max_tokens", "truncated"],
    ["model_context_window_exceeded", "overflow"],
    ["schema_enforcement_failed", "invalid"],
    ["a_reason_from_the_future", "invalid"],
  ])("that stops with %s is %s", async (reason, stop) => {
    const { models } = await setup(() => stopWith(reason, say("Hello")));
    expect(await models.call(request())).toMatchObject({ stop });
  });

  test("names the category of a refusal", async () => {
    const { models } = await setup(() => refuse("cyber"));
    expect(await models.call(request())).toMatchObject({ stop: "refused", refusal: "cyber" });
  });

  test("never makes plausible input out of a call that was cut short", async () => {
    const { models } = await setup(() => complete("word ".repeat(1000)));
    const reply = await models.call(request({ maxTokens: 100 }));
    expect(reply).toMatchObject({ stop: "truncated", usage: { outputTokens: 100 } });
    expect(reply.content.at(-1)).toMatchObject({ input: expect.any(String) });
  });

  test("is accepted whatever text the conversation has gathered, and its thinking stays valid", async () => {
    const { claude, models } = await setup(() => []);
    const odd = fc.constantFrom("", " \n", "\ud83d", "a\udc00b", "plain");
    const round = fc.tuple(odd, odd, fc.boolean(), fc.constantFrom("empty", "reply", "call"));
    const conversation = fc.asyncProperty(fc.array(round, { minLength: 1, maxLength: 4 }), async (rounds) => {
      const messages: Message[] = [];
      for (const [said, other, cache, kind] of rounds) {
        messages.push(user(text(said)));
        const marked = messages.map((each, index) => ({ ...each, cache: cache && index >= messages.length - 3 }));
        claude.script = () => (kind === "call" ? call("complete", said ? { [other]: [said] } : other) : say(other));
        const { content } = await models.call(request({ system: rounds[0]![0], messages: marked }));
        messages.push(kind === "empty" ? assistant() : assistant(...content));
        if (kind === "call") messages.push(user(...resultsFor(content, other).map((r) => ({ ...r, is_error: true }))));
      }
    });
    await fc.assert(conversation, { seed: 1, numRuns: 40 });
    expect(claude.rejected).toEqual([]);
  });

  test("takes nothing from the environment", async () => {
    vi.stubEnv("ANTHROPIC_CUSTOM_HEADERS", "Authorization: Bearer from-the-environment");
    vi.stubEnv("ANTHROPIC_API_KEY", "from-the-environment");
    onTestFinished(() => void vi.unstubAllEnvs());
    const { models } = await setup(() => say("Hello"));
    expect(await models.call(request())).toMatchObject({ stop: "finished" });

    const keyless = createModels({ clock: manualClock() });
    expect(await failureOf(keyless.call(request()))).toMatchObject({ kind: "account", billed: false });
  });

  test.each(["hold", "holdStart"] as const)("can be aborted in flight (%s)", async (hold) => {
    const held = gate();
    const { claude, models } = await setup(held[hold](say("Too late")));
    const stop = new AbortController();
    const failure = failureOf(models.call(request({ signal: stop.signal, onStart: () => stop.abort() })));
    await held.reached;
    if (hold === "holdStart") stop.abort();
    expect(await failure).toMatchObject({ kind: "aborted", billed: true });
    await vi.waitFor(() => expect(claude.requests[0]!.aborted).toBe(true));
  });
});

describe("failures", () => {
  test.each([
    ["rejected", false, httpError(400)],
    ["rejected", false, httpError(404)],
    ["overflow", false, httpError(400, { message: "prompt is too long: 2 tokens > 1 maximum" })],
    ["overflow", false, httpError(413)],
    ["account", false, httpError(400, { message: "Your credit balance is too low" })],
    ["account", false, httpError(400, { message: "You have reached your specified workspace API usage limits" })],
    ["account", false, httpError(401)],
    ["account", false, httpError(402)],
    ["account", false, httpError(403)],
    ["account", false, httpError(429, { errorCode: "enforced_spend_limit_reached" })],
    ["account", false, httpError(429, { errorCode: "contract_spend_limit_reached" })],
    ["busy", false, httpError(429)],
    ["busy", false, httpError(529)],
    ["busy", true, streamError("overloaded_error")],
    ["broken", false, httpError(500)],
    ["broken", true, httpError(504)],
    ["broken", true, streamError("api_error")],
    ["broken", true, [complete("Looks whole"), brokenStream()]],
  ])("%s, billed %s, after one request: %j", async (kind, billed, step) => {
    const { claude, models } = await setup(() => step);
    const failure = await failureOf(models.call(request()));
    expect(failure).toBeInstanceOf(ModelError);
    expect(failure).toMatchObject({ kind, billed });
    expect(claude.requests).toHaveLength(1);
  });

  test("a server that cannot be reached has charged nothing", async () => {
    const { claude, models } = await setup(() => []);
    await claude.close();
    const failure = await failureOf(models.call(request()));
    expect(failure).toMatchObject({ kind: "broken", billed: false, message: expect.stringContaining("ECONNREFUSED") });
  });

  test("a key that the server echoes is left out of the message", async () => {
    const { claude, models } = await setup(() => []);
    claude.script = () => httpError(400, { message: `Bad header ${claude.apiKey}` });
    expect((await failureOf(models.call(request()))).message).toBe("Claude refused the request: Bad header [key].");
  });
});

describe("prices", () => {
  test.each(Object.keys(MODELS))("%s costs what the API bills, cache included", async (model) => {
    const { claude, models } = await setup(() => say("Hello"));
    const messages = [{ ...user(text("file ".repeat(1000))), cache: true }, user(text("Go."))];
    const send = (overrides = {}) =>
      models.call(request({ model, system: "rule ".repeat(4000), messages, ...overrides }));
    const replies = [await send(), await send(), await send({ messages: [user(text("long ".repeat(90_000)))] })];
    expect(replies.map(({ usage }) => [usage.cacheWriteTokens > 0, usage.cacheReadTokens > 0])).toEqual([
      [true, false],
      [false, true],
      [false, true],
    ]);
    for (const [index, reply] of replies.entries()) {
      expect(Math.abs(reply.costMicros! - 0.5 - claude.requests[index]!.costMicros)).toBeLessThan(0.501);
    }
    const { context, maxOutput } = MODELS[model]!;
    expect(models.spec(model)).toMatchObject({ contextTokens: context, maxOutputTokens: maxOutput });
  });

  test("a model with no price is refused before any request", async () => {
    const { claude, models } = await setup(() => []);
    expect(models.spec("constructor")).toBeUndefined();
    expect(await failureOf(models.call(request({ model: "claude-next" })))).toMatchObject({ kind: "rejected" });
    expect(claude.requests).toEqual([]);
  });

  test("the operator can correct a price and add a model", async () => {
    const prices = pricesSchema.parse({ [SONNET]: { input: 4, output: 8 }, "claude-next": { input: 1, output: 2 } });
    const { models } = await setup(() => [], { prices });
    expect(models.spec(SONNET)).toMatchObject({ input: 4, cacheWrite: 5, contextTokens: 1_000_000 });
    expect(models.spec("claude-next")).toMatchObject({ cacheRead: 1, cacheWrite: 1.25 });
    expect(pricesSchema.safeParse({ x: { input: -1, output: 1 } }).success).toBe(false);
    expect(pricesSchema.safeParse({ x: { input: 1, output: 1, cache_read: 1 } }).success).toBe(false);
  });
});
