import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { isAllowed, mcpServersSchema } from "../../src/mcp/config.ts";
import { acceptedSchema, toolName } from "../../src/mcp/tool-spec.ts";
import { systemClock } from "../../src/runtime/clock.ts";
import { byNode, call, complete, type Step } from "../fakes/script.ts";
import { scratchFolder, startEngine } from "../support/engine.ts";
import { listen, overHttp } from "./everything.ts";

const EVERYTHING = fileURLToPath(
  new URL("../../node_modules/@modelcontextprotocol/server-everything/dist/index.js", import.meta.url),
);
const overStdio = { command: process.execPath, args: [EVERYTHING, "stdio"] };

/** Each tree makes the given calls in one reply, and completes with their results. */
async function withServer(server: object, options = {}) {
  const path = join(scratchFolder(), "cord.json");
  writeFileSync(
    path,
    JSON.stringify({ mcpServers: { team: { repositories: ["terminal"], tools: ["*"], ...server } } }),
  );
  let calls: Step = [];
  const script = byNode({ root: [() => calls, ({ results }) => complete(JSON.stringify(results))] });
  const cord = await startEngine(script, { env: { CORD_CONFIG: path }, ...options });
  const begin = (step: Step, surface = "terminal") => {
    calls = step;
    return cord.start("Use the tools", { setup: { starter: { surface, id: "maintainer", name: "maintainer" } } });
  };
  const resultsOf = async (run: any) => JSON.parse((await run.finished()).root.result);
  return { cord, begin, resultsOf, ask: async (step: Step, surface?: string) => resultsOf(await begin(step, surface)) };
}

const sum = call("mcp__team__get-sum", { a: 2, b: 3 });
const five = { content: "The sum of 2 and 3 is 5.", isError: false };
const failed = (words: string) => ({ content: expect.stringContaining(words), isError: true });
const slowCall = call("mcp__team__trigger-long-running-operation", { duration: 20, steps: 1 });

test("an agent calls the reference server over stdio, whose process has none of Cord's secrets", async () => {
  vi.stubEnv("SLACK_BOT_TOKEN", "cords-own-secret");
  vi.stubEnv("PATH", `/checkout/node_modules/.bin:.:/usr/bin`);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { ask } = await withServer({ ...overStdio, env: { TEAM_TOKEN: 'the-"team"-secret' } });
  const [added, env, image, echoed, wrong] = await ask([
    sum,
    call("mcp__team__get-env"),
    call("mcp__team__get-tiny-image"),
    call("mcp__team__echo", { message: `\u001b[31mred\u200b ${"long ".repeat(11_000)}` }),
    call("mcp__team__get-sum", { a: "two" }),
  ]);
  expect(added).toEqual(five);
  const { HOME, LOGNAME, SHELL, TERM, USER, ...rest } = JSON.parse(env.content);
  expect(rest).toEqual({ PATH: "/usr/bin", TEAM_TOKEN: "[secret]" });
  expect(image.content).toContain("[Left out: image content.]");
  expect(echoed.content).toMatch(/^Echo: red long .{49000,50000}…$/);
  expect(wrong.isError).toBe(true);
});

test("a process starts away from the folder that Cord runs in", async () => {
  const home = scratchFolder();
  vi.stubEnv("HOME", home);
  onTestFinished(() => void vi.unstubAllEnvs());
  const report = "data:text/javascript,process.env.STARTED_IN=process.cwd()";
  const { ask } = await withServer({ ...overStdio, args: ["--import", report, ...overStdio.args] });
  expect(JSON.parse((await ask(call("mcp__team__get-env")))[0].content).STARTED_IN).toBe(home);
});

test("over HTTP, only the listed tools are offered, and only where they are allowed", async () => {
  const server = await overHttp();
  const headers = { Authorization: "Bearer team-token-123" };
  const { ask } = await withServer({ type: "http", url: server.url, headers, tools: ["get-sum", "echo"] });
  expect(await ask(sum, "slack")).toEqual([failed("There is no tool named")]);
  expect(server.sessions.size).toBe(0);
  expect(
    await ask([sum, call("mcp__team__get-tiny-image"), call("mcp__team__echo", { message: "team-token-123" })]),
  ).toEqual([five, failed("There is no tool named"), { content: "Echo: [secret]", isError: false }]);
  expect(server.authorization).toBe(headers.Authorization);
});

test("a slow call gives an error result, and the others go on", async () => {
  const server = await overHttp();
  const { ask } = await withServer({ url: server.url, timeoutSeconds: 1.5 });
  expect(await ask([slowCall, sum])).toEqual([failed("may or may not have taken effect"), five]);
});

test("a server that goes down gives error results, and is used again once it is back", async () => {
  const server = await overHttp();
  const { ask } = await withServer({ url: server.url });
  expect(await ask(sum)).toEqual([five]);
  server.down = true;
  server.sessions.clear();
  expect(await ask(sum)).toEqual([failed("The MCP server team failed")]);
  expect(await ask(sum)).toEqual([failed("The call was not sent")]);
  server.down = false;
  expect(await ask(sum)).toEqual([five]);
});

test.each([
  ["never answers", async () => ({ url: await listen(() => {}) })],
  ["cannot start", async () => ({ command: join(scratchFolder(), "missing") })],
])("trees run without a server that %s", async (_, server) => {
  const clock = { ...systemClock, after: (ms: number, run: () => void) => systemClock.after(ms / 100, run) };
  const { ask } = await withServer(await server(), { clock });
  expect(await ask(sum)).toEqual([failed("There is no tool named")]);
});

test("a call cut off by a restart is of unknown outcome, even if its server has gone too", async () => {
  const server = await overHttp();
  const { cord, begin, resultsOf } = await withServer({ url: server.url });
  const run = await begin(slowCall);
  await expect.poll(() => server.calls, { timeout: 20_000 }).toHaveLength(1);
  server.down = true;
  await cord.restart();
  expect(await resultsOf(run)).toEqual([failed("its outcome is unknown")]);
  expect(server.calls).toHaveLength(1);
});

test.each([
  [["Acme/API"], "github", "acme/api", true],
  [["acme/*"], "github", "Acme/web", true],
  [["acme/*", "slack"], "github", "acme-labs/web", false],
  [["acme/api"], "checkout", "acme/api", false],
  [["slack"], undefined, undefined, true],
  [[], undefined, undefined, false],
])("%j, for a %s repository %s asked about in Slack: %s", (repositories, surface, name, allowed) => {
  const { team } = mcpServersSchema.parse({ team: { command: "server", repositories, tools: [] } });
  const tree: any = { header: { repository: surface && { surface, name } }, setup: { starter: { surface: "slack" } } };
  expect(isAllowed(team!, tree)).toBe(allowed);
});

test("tool names are valid and distinct", () => {
  const names = ["a.b", "a b", "a_b", "検索", "x".repeat(90), "x".repeat(91)].map((name) => toolName("my team", name));
  for (const name of names) expect(name).toMatch(/^mcp__[\w-]{1,59}$/);
  expect(new Set(names).size).toBe(names.length);
});

test("schemas are adapted to what models accept, or left out", () => {
  const id = { type: "string" };
  expect(
    acceptedSchema({
      "x-internal": true,
      oneOf: [{ properties: { id }, required: ["id"] }, { properties: { user: { $ref: "#/definitions/user" } } }],
      properties: { old: { type: "file", required: true, nullable: true, $ref: "#/nowhere" } },
      definitions: { user: id },
    }),
  ).toEqual({ type: "object", properties: { id, user: { $ref: "#/$defs/user" }, old: {} }, $defs: { user: id } });
  expect(acceptedSchema({ properties: { "filter[name]": id } })).toBeUndefined();
  expect(acceptedSchema({ description: "long ".repeat(5_000) })).toBeUndefined();
});
