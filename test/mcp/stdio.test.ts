import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { startClaude } from "../fakes/claude.ts";
import { byNode, call, complete, EXAMPLE_GOAL, examplePlan, exampleTree, partsOf } from "../fakes/script.ts";
import { scratchFolder } from "../support/engine.ts";
import { builtCli, cleanEnv, startCord } from "../support/process.ts";
import { overHttp } from "./everything.ts";

async function setUp(script = exampleTree) {
  const cwd = scratchFolder();
  const claude = await startClaude(script);
  onTestFinished(() => claude.close());
  const env: Record<string, string> = { ANTHROPIC_API_KEY: claude.apiKey, ANTHROPIC_BASE_URL: claude.url };
  const launch = async (args: string[], options: any = {}) => {
    const client = new Client({ name: "test", version: "1" }, options);
    const command = { command: process.execPath, args: [await builtCli(), "mcp", ...args] };
    await client.connect(new StdioClientTransport({ ...command, cwd, env: cleanEnv(cwd, env) }));
    onTestFinished(() => client.close());
    const use = async (name: string, input = {}) =>
      ((await client.callTool({ name, arguments: input })) as any).content[0].text as string;
    const waitForAll = async (): Promise<string> => {
      const text = await use("wait");
      return text.includes("Nothing is running") ? text : text + (await waitForAll());
    };
    return { client, use, waitForAll };
  };
  return { cwd, env, claude, launch };
}

function commitNotes(cwd: string) {
  writeFileSync(join(cwd, "notes.txt"), "Launch on Friday.\n");
  const identity = "-c user.name=maintainer -c user.email=maintainer@example.com";
  for (const args of ["init -q", "add notes.txt", `${identity} commit -qm Notes`]) {
    execFileSync("git", args.split(" "), { cwd, env: cleanEnv(cwd) });
  }
}

const plan = partsOf(examplePlan).map((part: any) => part.block);

test.each([
  ["legacy", "2025"],
  ["auto", "2026"],
])("the official client (%s) is the example tree's root, and its user answers in a form", async (mode, year) => {
  const { claude, launch } = await setUp();
  const options = { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } };
  const { client, use, waitForAll } = await launch([EXAMPLE_GOAL], options);
  expect(client.getNegotiatedProtocolVersion()).toContain(year);
  const asked: string[] = [];
  client.setRequestHandler("elicitation/create", ({ params }) => {
    asked.push(params.message);
    return { action: "accept", content: { choice: "1K-10K" } };
  });

  for (const { name, input } of plan) await use(name, input);
  expect(await waitForAll()).toContain("sized for 1K-10K concurrent users");
  expect(await use("complete", { result: "Migrate in part." })).toBe("Complete.");
  expect(asked).toEqual(["How many concurrent users do you serve?"]);
  expect(claude.requests).toHaveLength(4);
  expect(claude.rejected).toEqual([]);
});

test("a restarted client picks its tree up, and two cannot run it at once", async () => {
  const { claude, launch } = await setUp();
  const first = await launch([]);
  await first.use("start_tree", { goal: EXAMPLE_GOAL });
  for (const { name, input } of plan) await first.use(name, input);
  expect(await first.use("wait")).toContain("How many concurrent users");

  const second = await launch([]);
  expect(await second.use("continue_tree")).toContain("Another Cord process is running that tree");
  await first.client.close();
  expect(await second.use("continue_tree")).toContain("audit [complete]");
  expect(await second.use("wait")).toContain("How many concurrent users");
  await second.use("relay_answer", { node: "users", answer: "About 300" });
  expect(await second.waitForAll()).toContain("sized for About 300 concurrent users");
  expect(claude.requests).toHaveLength(4);
});

test("children read the checkout, and have no tool that changes it", async () => {
  const { cwd, launch } = await setUp(
    byNode({
      reader: [
        call("read_file", { path: "notes.txt" }),
        ({ input, body }) => complete(`${input} ${body.tools.map((tool: any) => tool.name)}`),
      ],
    }),
  );
  commitNotes(cwd);
  const { use } = await launch(["Read the notes"]);
  await use("spawn", { name: "reader", goal: "Read", prompt: "" });
  const outcome = await use("wait");
  expect(outcome).toContain("Launch on Friday.");
  expect(outcome).not.toMatch(/write_file|edit_file/);
});

test("stdout holds only protocol, PostgreSQL is not used, and the end of stdin ends it", async () => {
  const { cwd, env } = await setUp();
  const settings = { ...env, LOG_LEVEL: "trace", DATABASE_URL: "postgres://127.0.0.1:1/cord" };
  const cord = await startCord(["mcp", "A goal"], { cwd, env: settings });
  const send = (id: number, method: string, params: object) =>
    cord.type(JSON.stringify({ jsonrpc: "2.0", id, method, params }));
  send(1, "initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "t", version: "1" } });
  send(2, "tools/call", { name: "read_tree" });
  await cord.until(/\[active\] goal: A goal/);
  cord.child.stdin.end();

  const { code, stdout } = await cord.exited;
  const lines = stdout.trimEnd().split("\n");
  expect(lines.map((line) => JSON.parse(line).id)).toEqual([1, 2]);
  expect(code).toBe(0);
});

test("the client's model cannot approve a domain", async () => {
  const fetch = call("web_fetch", { url: "https://example.com/" });
  const { cwd, launch } = await setUp(byNode({ reader: [fetch, ({ input }) => complete(input)] }));
  commitNotes(cwd);
  const { use } = await launch(["Read the page"]);
  await use("spawn", { name: "reader", goal: "Read", prompt: "" });
  expect(await use("wait")).toMatch(/example\.com.*answer: "No"/s);
  expect(await use("relay_answer", { node: "approval", answer: "Yes" })).toMatch(/^Only the user/);
  await use("relay_answer", { node: "approval", answer: "no" });
  expect(await use("wait")).toContain("A person did not approve this");
});

test("a call to the team's server that a crash cuts off is of unknown outcome, and is not repeated", async () => {
  const slowCall = call("mcp__team__trigger-long-running-operation", { duration: 20, steps: 1 });
  const { cwd, env, launch } = await setUp(byNode({ worker: [slowCall, ({ input }) => complete(input)] }));
  const server = await overHttp();
  const team = { url: server.url, repositories: ["terminal"], tools: ["*"] };
  env.CORD_CONFIG = join(cwd, "cord.json");
  writeFileSync(env.CORD_CONFIG, JSON.stringify({ mcpServers: { team } }));
  const first = await launch(["Run the operation"]);
  await first.use("spawn", { name: "worker", goal: "Run it", prompt: "" });
  await expect.poll(() => server.calls, { timeout: 20_000 }).toHaveLength(1);
  process.kill((first.client.transport as StdioClientTransport).pid!, "SIGKILL");
  await first.client.close();

  const second = await launch([]);
  await second.use("continue_tree");
  expect(await second.use("wait")).toContain("its outcome is unknown");
  expect(server.calls).toHaveLength(1);
});
