import { expect, test } from "vitest";
import { fetched, httpError, inOrder, refuse, say, searched, stopWith, webError } from "../fakes/script.ts";
import { failureOf, SONNET, setup } from "./setup.ts";

const base = { model: SONNET, signal: new AbortController().signal };
const page = { title: "Caching", url: "https://example.com/caching" };
const search = { ...base, query: "graphql caching" };

test("a search keeps its sources, and costs what the API bills", async () => {
  const { claude, models } = await setup(() => []);
  claude.research = () => [say("Searching."), searched("graphql", [page, page]), say("Use "), say("a CDN.")];
  const findings = await models.research(search);
  expect(findings).toMatchObject({ text: "Searching.\n\nUse a CDN.", sources: [page], usage: { searches: 1 } });
  expect(findings.costMicros).toBe(Math.ceil(claude.spentMicros));
  expect(claude.requests[0]!.body.tools).toMatchObject([{ allowed_callers: ["direct"], max_uses: 1 }]);
});

test("a fetch is pinned to the URL's host, and a page of the largest size fits the reservation", async () => {
  const { claude, models } = await setup(() => []);
  claude.research = () => [fetched(page.url, page.title, "word".repeat(20_000)), say("word".repeat(3900))];
  const findings = await models.research({ ...base, url: "https://docs@EXAMPLE.com/caching", question: "How?" });
  expect(findings.sources).toEqual([page]);
  expect(findings.costMicros).toBeLessThan(models.researchReserveMicros(SONNET)!);
  expect(claude.requests[0]!.body.tools).toMatchObject([
    { allowed_domains: ["example.com"], max_content_tokens: 20_000 },
  ]);
});

test.each(["example.com", "ftp://example.com/a", ""])("%j is not fetched", async (url) => {
  const { claude, models } = await setup(() => []);
  expect(await failureOf(models.research({ ...base, url, question: "?" }))).toMatchObject({ billed: false });
  expect(claude.requests).toEqual([]);
});

test.each([
  ["The look-up failed: url_not_accessible.", [webError("web_fetch", "url_not_accessible"), say("From memory: yes.")]],
  ["Nothing was found.", [searched("graphql", []), say("From memory: yes.")]],
  ["The model declined to look this up.", refuse("cyber")],
])("says plainly: %s", async (text, step) => {
  const { claude, models } = await setup(() => []);
  claude.research = () => step;
  expect(await models.research(search)).toMatchObject({ text, sources: [] });
});

test("a paused turn is resumed once, and both requests are paid for", async () => {
  const { claude, models } = await setup(() => []);
  claude.research = () => stopWith("pause_turn", searched("graphql", [page]));
  const findings = await models.research(search);
  expect(findings).toMatchObject({ text: "(The findings were cut short.)", sources: [page], usage: { searches: 2 } });
  expect(findings.costMicros).toBe(claude.spentMicros);
  expect([claude.requests.length, claude.rejected]).toEqual([2, []]);
});

test("a paused turn that has used up its reservation is not resumed", async () => {
  const { claude, models } = await setup(() => []);
  claude.research = () => stopWith("pause_turn", fetched(page.url, page.title, "word".repeat(100_000)));
  await models.research({ ...base, url: page.url, question: "How?" });
  expect(claude.requests).toHaveLength(1);
});

test("a failure after a pause counts as billed", async () => {
  const { claude, models } = await setup(() => []);
  claude.research = inOrder(stopWith("pause_turn", searched("graphql", [page])), httpError(529));
  expect(await failureOf(models.research(search))).toMatchObject({ kind: "busy", billed: true });
});
