import { writeFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { expect, test } from "vitest";
import { createEngine } from "../src/engine.ts";
import { createLog } from "../src/log.ts";
import { SettingsError } from "../src/runtime/env.ts";
import { readSettings, readStorageSettings } from "../src/settings.ts";
import { scratchFolder } from "./support/engine.ts";

const read = (env: object) => readSettings({ ANTHROPIC_API_KEY: "fake-key", ...env });

function configFile(content: unknown) {
  const path = join(scratchFolder(), "cord.json");
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
  return path;
}

test("a key is all that is needed", () => {
  expect(read({})).toMatchObject({ budgetMicros: 5e6, maxBudgetMicros: 50e6, dataFolder: resolve(".cord") });
  expect(readStorageSettings({}).databaseUrl).toBe(join(".cord", "cord.db"));
});

test("settings are read as people type and save them", () => {
  const CORD_CONFIG = configFile('\uFEFF{\r\n"prices": {"m": {"input": 1, "output": 2}}\r\n}');
  expect(read({ CORD_BUDGET: " $2.50\r", LOG_LEVEL: "WARN", CORD_MAX_NODES: "", CORD_CONFIG })).toMatchObject({
    budgetMicros: 2_500_000,
    logLevel: "warn",
    maxNodes: 50,
    prices: { m: { input: 1 } },
  });
  expect(read({ CORD_MAX_BUDGET: "1" }).budgetMicros).toBe(1e6);
});

test("another provider's model serves every tier, and needs no Claude key", () => {
  const { models, claude } = readSettings({ CORD_MODEL: "local/small" });
  expect([claude, ...Object.values(models)]).toEqual([undefined, "local/small", "local/small", "local/small"]);
});

test.each([
  ["ANTHROPIC_API_KEY", " ", "is not set. Create a key"],
  ["ANTHROPIC_BASE_URL", "localhost:8080", "must be an http or https URL"],
  ["DATABASE_URL", "mysql://cord:hunter2@localhost/cord", "must be a SQLite file's path, or begin with postgres://"],
  ["LOG_LEVEL", "loud", "must be one of trace, debug"],
  ["CORD_BUDGET", "2,50", "must be an amount in dollars"],
  ["CORD_BUDGET", "51", "is above CORD_MAX_BUDGET. Lower the first"],
  ["CORD_MAX_BUDGET", "-1", "must be an amount in dollars"],
  ["CORD_DAILY_BUDGET", "0", "must be more than zero"],
  ["CORD_MAX_NODES", "1.5", "must be a whole number"],
  ["CORD_CONCURRENCY", "0", "must be a whole number"],
  ["CORD_CONFIG", "missing.json", "names missing.json, which cannot be used"],
])("%s=%s is refused with the fix", (name, value, fix) => {
  expect(() => read({ [name]: value })).toThrow(SettingsError);
  expect(() => read({ [name]: value })).toThrow(`${name} ${fix}`);
  expect(() => read({ [name]: value })).not.toThrow("hunter2");
});

const server = { command: "server", env: { TOKEN: "hunter2" }, repositories: [], tools: [] };
const withServer = (changes: object) => ({ mcpServers: { team: { ...server, ...changes } } });

test.each([
  ['{"providers": hunter2', /not valid JSON/],
  [{ price: {} }, /Unrecognized key: "price"/],
  [{ prices: { m: { input: 1 } } }, /prices\.m\.output/],
  [{ providers: { local: { baseUrl: "localhost", apiKey: "hunter2" } } }, /providers\.local\.baseUrl/],
  [withServer({ repositories: undefined }), /List where it is allowed.*team\.repositories/s],
  [withServer({ repositories: ["*"] }), /List where it is allowed/],
  [withServer({ tools: undefined }), /List the tools.*team\.tools/s],
  [withServer({ url: "https://example.com/mcp" }), /either command or url/],
  [withServer({ cwd: "." }), /absolute path/],
  [withServer({ args: [`\${TOKEN}`] }), /not expanded/],
])("a wrong config file is refused without showing its secrets: %#", (content, cause) => {
  const CORD_CONFIG = configFile(content);
  expect(() => read({ CORD_CONFIG })).toThrow(cause);
  expect(() => read({ CORD_CONFIG })).not.toThrow("hunter2");
});

test("servers are never read from a path that depends on the working directory", () => {
  const CORD_CONFIG = relative(".", configFile(withServer({})));
  expect(() => read({ CORD_CONFIG })).toThrow("CORD_CONFIG must be an absolute path");
});

test.each([
  [{ CORD_MODEL: "claude-typo" }, 'no known price. Check CORD_MODEL, or add to "prices"'],
  [{ CORD_MODEL_FAST: "local/small" }, 'no provider local. Check CORD_MODEL_FAST, or add to "providers"'],
])("%j does not start", async (env, fix) => {
  await expect(createEngine(read(env), { lane: "server", log: createLog("silent") })).rejects.toThrow(fix);
});
