import { expect, test, vi } from "vitest";
import { gate, httpError, inOrder, say, streamError } from "../fakes/script.ts";
import { failureOf, request, setup } from "./setup.ts";

const ok = say("Hello");

test("after a rate limit, calls wait as told, one goes first, and the rest follow once it starts", async () => {
  const probe = gate();
  const reply = gate();
  const script = inOrder(
    httpError(429, { retryAfter: 7 }),
    async (turn) => [await probe.holdStart([])(turn), await reply.hold(ok)(turn)],
    ok,
  );
  const { claude, clock, models } = await setup(script);
  expect(await failureOf(models.call(request()))).toMatchObject({ kind: "busy", retryAfterMs: 7000 });

  const [first, ...rest] = Array.from({ length: 5 }, () => models.call(request()));
  clock.advance(6999);
  expect(clock.timers.size).toBe(5);
  clock.advance(1);
  await probe.reached;
  expect(claude.requests).toHaveLength(2);

  probe.open();
  await Promise.all(rest);
  reply.open();
  await first;
  expect(claude.requests).toHaveLength(6);
});

test.each([httpError(529), streamError()])("the delay doubles to a cap, and a success resets it: %j", async (fault) => {
  const { claude, clock, models } = await setup(() => fault);
  const delays: number[] = [];
  for (let attempt = 0; attempt < 9; attempt++) {
    delays.push((await failureOf(models.call(request()))).retryAfterMs);
    clock.advance(delays.at(-1)!);
  }
  expect(delays).toEqual([500, 1000, 2000, 4000, 8000, 16_000, 32_000, 60_000, 60_000]);

  claude.script = inOrder(ok, fault);
  await models.call(request());
  expect((await failureOf(models.call(request()))).retryAfterMs).toBe(500);
});

test("calls that fail together count as one failure", async () => {
  const { models } = await setup(() => httpError(529));
  const failures = await Promise.all(Array.from({ length: 8 }, () => failureOf(models.call(request()))));
  expect(new Set(failures.map((failure) => failure.retryAfterMs))).toEqual(new Set([500]));
});

test("only the third server error in a row holds calls up", async () => {
  const { claude, clock, models } = await setup(inOrder(httpError(500), httpError(500), httpError(500), ok));
  for (let attempt = 0; attempt < 3; attempt++) await failureOf(models.call(request()));
  const waiting = models.call(request());
  expect(clock.timers.size).toBe(1);
  clock.advance(500);
  await waiting;
  expect(claude.requests).toHaveLength(4);
});

test("a waiting call can be aborted, at no cost", async () => {
  const { claude, clock, models } = await setup(() => httpError(529));
  await failureOf(models.call(request()));
  const stop = new AbortController();
  const waiting = failureOf(models.call(request({ signal: stop.signal })));
  stop.abort();
  expect(await waiting).toMatchObject({ kind: "aborted", billed: false });
  expect([claude.requests.length, clock.timers.size]).toEqual([1, 0]);
});

test.each(["aborted", "rejected"])("a probe that is %s strands nobody", async (kind) => {
  const probe = gate();
  const { clock, models } = await setup(inOrder(httpError(529), probe.holdStart(httpError(400)), ok));
  await failureOf(models.call(request()));
  clock.advance(500);
  const stop = new AbortController();
  const first = failureOf(models.call(request({ signal: stop.signal })));
  const second = models.call(request());
  await probe.reached;
  if (kind === "aborted") stop.abort();
  else probe.open();
  expect(await first).toMatchObject({ kind });
  expect(await second).toMatchObject({ stop: "finished" });
});

test("with a bad key, calls fail at once for a minute, then one probes, and they resume once it is fixed", async () => {
  const { claude, clock, models } = await setup(() => ok);
  const key = claude.apiKey;
  claude.apiKey = "another";
  const message = "Claude refused the API key. The operator must correct ANTHROPIC_API_KEY.";
  expect(await failureOf(models.call(request()))).toMatchObject({ kind: "account", message, retryAfterMs: 60_000 });
  clock.advance(20_000);
  expect(await failureOf(models.call(request()))).toMatchObject({ message, billed: false, retryAfterMs: 40_000 });
  expect(claude.requests).toHaveLength(1);

  clock.advance(40_000);
  await Promise.all([1, 2, 3].map(() => failureOf(models.call(request()))));
  expect(claude.requests).toHaveLength(2);

  claude.apiKey = key;
  clock.advance(60_000);
  const onStart = vi.fn();
  await Promise.all([1, 2, 3].map(() => models.call(request({ onStart }))));
  expect(onStart).toHaveBeenCalledTimes(3);
});
