import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { z } from "zod";
import { configSchema, parseConfig } from "../../src/github/config.ts";
import { startCord } from "../support/server.ts";
import { done, withConfig } from "./scripts.ts";

const parse = (source: string) => parseConfig(source, (model) => model === "known");

test("the published schema is the one in use", () => {
  const published = JSON.parse(readFileSync(new URL("../../cord.schema.json", import.meta.url), "utf8"));
  expect(published).toEqual(z.toJSONSchema(configSchema, { io: "input" }));
});

test("the example in the manual is valid, and the manual names every setting", () => {
  const manual = readFileSync(new URL("../../docs/repository-settings.md", import.meta.url), "utf8");
  expect(parse(/```yaml\n(.*?)```/s.exec(manual)![1]!).problems).toEqual([]);
  for (const key of Object.keys(configSchema.shape)) expect(manual).toContain(`| \`${key}\` |`);
});

test.each(["", "# Nothing yet\n", "---\n", "mirror: Sub-Issues\rwho_may_start: Write", "budget:\r\nmodels:\r\n"])(
  "%j gives the defaults",
  (source) => {
    expect(parse(source)).toEqual({ config: configSchema.parse({}), problems: [] });
  },
);

test.each([
  ["budgt: 5", "`budgt` is not a setting. Use one of: label, models, budget"],
  ["budget: $5", "`budget` must be a number of dollars"],
  ["mirror: issues", "`mirror` must be sub-issues or checklist"],
  ["models: {fast: other}", "`models.fast` is not a model that this server knows"],
  ["who_may_start: everyone", "`who_may_start` must be triage, write"],
  ["web_domains: [https://example.com]", "`web_domains.0` must be a domain alone"],
  ["budget: 5\nbudget: 6", "It is not valid YAML: Map keys must be unique at line 2"],
  ["- budget", "The file must hold: label"],
])("%j is refused", (source, problem) => {
  expect(parse(source).problems).toEqual([expect.stringContaining(problem)]);
});

test("settings reach the tree, within the operator's ceilings", async () => {
  const cord = await startCord(
    done,
    withConfig(
      "\uFEFFlabel: Agent\r\nbudget: 500\r\ndaily_budget: 7\r\nmax_nodes: 9\r\ninstructions: Use metric units.\r\n" +
        "change_code: false\r\nsetup: npm ci\r\nweb_domains: [Docs.Example.com]\r\nmodels: {standard: claude-haiku-5-5}",
    ),
  );
  const ignored = await cord.open();
  const issue = await cord.maintainer.openIssue({ title: "Go", labels: ["agent"] });
  await cord.said(issue, /above this server's limit, so .*50\.00 applies/);
  await cord.said(issue, "All done.");
  expect((await cord.runtime.tree((await cord.trees())[0]!.id))!.setup).toMatchObject({
    budgetMicros: 50e6,
    daily: [{ micros: 50e6 }, { micros: 7e6 }],
    maxNodes: 9,
    instructions: "Use metric units.",
    changeCode: false,
    setupCommand: "npm ci",
    webDomains: ["docs.example.com"],
    models: { standard: "claude-haiku-5-5" },
  });
  expect(ignored.comments).toEqual([]);
});

test("a wrong file gets one comment and no tree", async () => {
  const cord = await startCord(done, withConfig("budget: lots"));
  const issue = await cord.open();
  await cord.said(issue, "`budget` must be a number of dollars");
  await cord.restart();
  await cord.idle();
  expect(issue.comments).toHaveLength(1);
  expect(await cord.trees()).toEqual([]);
});

test("who_may_start narrows who can start", async () => {
  const cord = await startCord(done, withConfig("who_may_start: admin"));
  const refused = await cord.open();
  await cord.said(await cord.repo.as("admin").openIssue({ title: "Go", labels: ["cord"] }), "All done.");
  expect(refused.comments).toEqual([]);
});
