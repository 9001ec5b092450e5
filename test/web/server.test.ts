import { expect, test } from "vitest";
import { createLog } from "../../src/log.ts";
import { complete } from "../fakes/script.ts";
import { startCord } from "../support/server.ts";

const TOKEN = "a-token-with-a:colon-and-enough-characters";
const script = () => complete("A confidential answer.");

test("the server has an inspector only with a long token, and only for those who hold it", async () => {
  const cord = await startCord(script);
  const status = async (path: string, password?: string) => {
    const headers = password === undefined ? undefined : { authorization: `Basic ${btoa(`anyone:${password}`)}` };
    return (await fetch(cord.server.url + path, { headers })).status;
  };
  expect(await status("/ui", "")).toBe(404);
  await expect(cord.restart({ CORD_UI_TOKEN: "short" })).rejects.toThrow("CORD_UI_TOKEN must have at least 32");

  await cord.start({ CORD_UI_TOKEN: TOKEN });
  for (const path of ["/ui", "/ui/live.js", "/ui/trees/any"]) {
    expect([await status(path), await status(path, ""), await status(path, `${TOKEN}x`)]).toEqual([401, 401, 401]);
  }
  expect(await status("/ui", TOKEN)).toBe(200);
});

test("metrics and logs follow a tree, and hold none of its words", async () => {
  const lines: string[] = [];
  const cord = await startCord(script, { log: createLog("info", [], { write: (line) => void lines.push(line) }) });
  await cord.said(await cord.open("A confidential goal"), "A confidential answer.");
  await cord.idle();
  const { id, header } = (await cord.trees())[0]!;

  const metrics = await (await fetch(`${cord.server.url}/metrics`)).text();
  expect(metrics.split("\n")).toEqual(
    expect.arrayContaining([
      'cord_trees{state="complete"} 1',
      'cord_trees{state="active"} 0',
      "cord_events_waiting 0",
      "cord_model_calls_total 1",
      `cord_spend_dollars_total ${header.spentMicros / 1e6}`,
      expect.stringMatching(/^cord_jobs_due \d+$/),
      expect.stringMatching(/^cord_webhook_seconds_count\{surface="github",status="20\d"\} [1-9]/),
    ]),
  );
  expect(metrics).not.toMatch(new RegExp(`confidential|acme|maintainer|${id}`));
  expect(lines.map((line) => JSON.parse(line)).filter((line) => line.state)).toMatchObject([
    { tree: id, node: 1, state: "active" },
    { tree: id, node: 1, from: "active", state: "complete" },
  ]);
  expect(lines.join()).not.toContain("confidential");
});

test("the health check fails while the database cannot be read", async () => {
  const cord = await startCord(script);
  const health = async () => (await fetch(`${cord.server.url}/healthz`)).status;
  const { schema } = cord.runtime.store.db;
  expect(await health()).toBe(200);
  await schema.alterTable("trees").renameTo("gone").execute();
  expect(await health()).toBe(503);
  await schema.alterTable("gone").renameTo("trees").execute();
  expect(await health()).toBe(200);
});
