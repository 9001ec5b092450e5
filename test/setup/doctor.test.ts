import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { checkGitHub } from "../../src/setup/check-github.ts";
import { checkModels } from "../../src/setup/check-models.ts";
import { checkSlack } from "../../src/setup/check-slack.ts";
import { readAppManifest } from "../../src/setup/manifests.ts";
import { startSlack } from "../fakes/slack/slack.ts";
import { runCord } from "../support/process.ts";
import { listen, MODEL_KEY, startWorld } from "./support.ts";

async function slackEnv(editManifest?: (manifest: any) => void) {
  const slack = await startSlack({ transport: "socket", editManifest });
  onTestFinished(() => slack.close());
  return slack.env;
}

/** The sandbox's lines depend on the machine. */
const beforeSandbox = (stdout: string) => stdout.split(/^(?:ok|warn) +Sandbox/m)[0];

test("a sound set-up passes, for free", async () => {
  const { cwd, env, github, modelRequests } = await startWorld();
  github.addRepo();
  const settings = { ...env, ...github.env, ...(await slackEnv()), ANTHROPIC_API_KEY: MODEL_KEY };
  const { code, stdout, stderr } = await runCord(["doctor"], { cwd, env: settings });
  expect(beforeSandbox(stdout)).toMatchInlineSnapshot(`
    "ok    Model     The key can use claude-sonnet-5-6.
    ok    Model     The key can use claude-haiku-5-5.
    ok    Model     The key can use claude-opus-5-6.
    ok    GitHub    The app cord has the permissions and events in app.yml.
    ok    GitHub    The installation on acme has accepted what the app asks for.
    ok    Slack     The bot has the scopes in docs/slack-manifest.yml.
    ok    Slack     SLACK_APP_TOKEN can open a socket.
    ok    Database  SQLite at .cord/cord.db is ready.
    "
  `);
  expect(stdout).toMatch(process.env.CORD_TEST_REQUIRE ? /ok +Sandbox/ : /Sandbox/);
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  for (const request of modelRequests) expect(request).toMatch(/^GET \/v1\/models\//);
});

test("every failure comes with its fix, and no secret", async () => {
  const { cwd, env, github } = await startWorld({ events: readAppManifest().default_events.slice(1) });
  github.settings.permissions = { ...github.settings.permissions, issues: "read" };
  const slack = await slackEnv((manifest) => manifest.oauth_config.scopes.bot.shift());
  writeFileSync(join(cwd, "notes.txt"), "These are notes, and long enough not to pass for an empty database.");
  const wrong = {
    ANTHROPIC_API_KEY: "wrong-key",
    SLACK_APP_TOKEN: "wrong-token",
    DATABASE_URL: "notes.txt",
    PATH: cwd,
  };
  const { code, stdout, stderr } = await runCord(["doctor"], {
    cwd,
    env: { ...env, ...github.env, ...slack, ...wrong },
  });
  expect(beforeSandbox(stdout)?.replace(github.url, "GITHUB")).toMatchInlineSnapshot(`
    "FAIL  Model     Claude does not accept the key.
                    Fix: Create a key, and set it as ANTHROPIC_API_KEY.
    FAIL  GitHub    The app cord lacks the permission issues: write, the event issues.
                    Fix: Add them in the app's settings, under Permissions & events. Each installation must then accept them.
    FAIL  GitHub    The app is not installed anywhere.
                    Fix: Install it at GITHUB/apps/cord/installations/new
    FAIL  Slack     The bot lacks the scopes commands.
                    Fix: Add them under OAuth & Permissions, then reinstall the app to the workspace.
    FAIL  Slack     Slack does not accept SLACK_APP_TOKEN (invalid_auth).
                    Fix: Copy it from Basic Information, App-Level Tokens, with the scope connections:write.
    FAIL  Database  DATABASE_URL names notes.txt, which cannot be opened: file is not a database
                    Fix: Set DATABASE_URL to a file in a folder that this user may write to.
    "
  `);
  expect(stdout).toMatch(/warn +Sandbox +Agents cannot run commands.*Fix: .*bubblewrap/s);
  expect({ code, stderr }).toEqual({ code: 1, stderr: "" });
});

test("with nothing set, it says what to set", async () => {
  const { cwd, env } = await startWorld();
  const { code, stdout } = await runCord(["doctor"], { cwd, env });
  expect(stdout).toMatch(/FAIL +Model +ANTHROPIC_API_KEY is not set.*Run cord serve to create a GitHub App/s);
  expect(code).toBe(1);
});

test("an installation that has not accepted a new permission is named", async () => {
  const { github } = await startWorld();
  github.addRepo();
  const accepted = { ...github.settings.permissions, issues: "read" };
  github.faults.push(({ operation }) => {
    if (operation === "apps/list-installations") github.settings.permissions = accepted;
  });
  expect(await checkGitHub(github.env)).toMatchObject([
    { level: "ok" },
    { level: "FAIL", text: "The installation on acme has not accepted the permission issues: write." },
  ]);
});

test("wrong credentials are told apart from an outage", async () => {
  const { env, github } = await startWorld();
  const down = await listen((request) => request.socket.destroy());
  const said = async (findings: Promise<any[]>) => (await findings)[0].text;
  expect(await said(checkGitHub({ ...github.env, APP_ID: "7" }))).toContain("does not accept this APP_ID");
  expect(await said(checkGitHub({ ...github.env, GITHUB_API_URL: down }))).toMatch(/could not be asked \([A-Z_]+\)/);
  expect(await said(checkSlack({ ...(await slackEnv()), SLACK_API_URL: down }))).toMatch(
    /could not be asked.*\([A-Z_]+\)/,
  );
  const models = { ...env, ANTHROPIC_API_KEY: MODEL_KEY };
  expect(await said(checkModels({ ...models, ANTHROPIC_BASE_URL: down }))).toContain("could not be asked (ECONNRESET)");
  await expect(checkModels({ ...models, CORD_MODEL: "claude-typo" })).rejects.toThrow("no known price");
});

test("another provider's key is checked by listing its models", async () => {
  const { cwd, env } = await startWorld();
  const CORD_CONFIG = join(cwd, "config.json");
  async function check(apiKey: string) {
    const providers = { local: { baseUrl: `${env.ANTHROPIC_BASE_URL}/v1`, apiKey } };
    writeFileSync(CORD_CONFIG, JSON.stringify({ providers, prices: { "local/small": { input: 1, output: 2 } } }));
    return checkModels({ CORD_CONFIG, CORD_MODEL: "local/small" });
  }
  expect(await check(MODEL_KEY)).toEqual([{ level: "ok", text: "local answers, for local/small." }]);
  expect(await check("wrong-key")).toMatchObject([{ level: "FAIL", text: "local does not accept the key." }]);
});
