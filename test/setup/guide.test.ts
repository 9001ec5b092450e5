import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { dirname, join } from "node:path";
import { decodeHTML } from "entities";
import { expect, test } from "vitest";
import { withSavedCredentials } from "../../src/setup/credentials.ts";
import { startGuide } from "../../src/setup/guide.ts";
import { readAppManifest } from "../../src/setup/manifests.ts";
import { cleanEnv, runCord, startCord } from "../support/process.ts";
import { MODEL_KEY, startWorld } from "./support.ts";

const ANSWERS = { organisation: "", delivery: "direct", address: "https://cord.example.com", modelKey: MODEL_KEY };

/** Fills in the form, and reads the one that would go to GitHub. */
async function fillIn(url: string, changes = {}) {
  const response = await fetch(url, { method: "POST", body: new URLSearchParams({ ...ANSWERS, ...changes }) });
  const page = await response.text();
  const attribute = (name: string) => decodeHTML(page.match(`${name}="([^"]*)"`)?.[1] ?? "null");
  return { page, action: attribute("action"), manifest: JSON.parse(attribute('name="manifest" value')) };
}

const returnFromGitHub = ({ action, manifest }: any) =>
  fetch(`${manifest.redirect_url}?code=abc123&state=${new URL(action).searchParams.get("state")}`);

async function startAlone(changes = {}) {
  const world = await startWorld();
  const env = { ...world.env, DATABASE_URL: join(world.cwd, ".cord/cord.db"), ...changes };
  return { ...world, env, ...(await startGuide(env)) };
}

test("with nothing configured, cord serve creates the app, saves it privately and carries on", async () => {
  const { cwd, env, github, file, modelRequests } = await startWorld();
  const cord = await startCord(["serve"], { cwd, env });
  const [url] = await cord.until(/http:\/\/127\.0\.0\.1:\d+\/\?state=\w+/);
  expect(await (await fetch(url)).text()).toContain("Claude API key");
  expect([...github.requests, ...modelRequests]).toEqual([]);

  const form = await fillIn(url);
  expect(form.action).toBe(`${github.url}/settings/apps/new${new URL(url).search}`);
  expect(form.manifest).toMatchObject({
    ...readAppManifest(),
    public: false,
    hook_attributes: { url: "https://cord.example.com/api/github/webhooks" },
  });
  expect(await (await returnFromGitHub(form)).text()).toMatch(/href="http:[^"]+\/apps\/[\w-]+\/installations\/new"/);

  const [, server] = await cord.until(/"url":"([^"]+)","msg":"Cord is listening"/);
  github.deliverTo(`${server}/api/github/webhooks`);
  await github.addRepo().as("maintainer").openIssue({ title: "Signed with the saved secret" });
  expect(github.webhooks.deliveries.at(-1)?.statuses).toEqual([200]);
  await expect(fetch(url)).rejects.toThrow();

  expect(statSync(file).mode & 0o777).toBe(0o600);
  const git = (...args: string[]) => String(execFileSync("git", args, { cwd, env: cleanEnv(cwd), stdio: "pipe" }));
  git("init");
  expect(git("status", "--porcelain", "--untracked-files")).not.toContain("credentials");
  for (const secret of [MODEL_KEY, github.env.WEBHOOK_SECRET]) expect(cord.output.stderr).not.toContain(secret);

  cord.child.kill("SIGTERM");
  expect((await cord.exited).code).toBe(0);
  await (await startCord(["serve"], { cwd, env })).until(/Cord is listening/);
  expect((await runCord(["run", "Hello"], { cwd, env })).stderr).toContain("ANTHROPIC_API_KEY is not set");
});

test.for([
  [{ NODE_ENV: "production", ANTHROPIC_API_KEY: MODEL_KEY }, "Set APP_ID, PRIVATE_KEY and WEBHOOK_SECRET"],
  [{ APP_ID: "1", ANTHROPIC_API_KEY: MODEL_KEY }, "WEBHOOK_SECRET is not set"],
  [{ CORD_BUDGET: "lots" }, "CORD_BUDGET must be an amount"],
] as const)("%o stops start-up instead", async ([changes, message]) => {
  const { cwd, env } = await startWorld();
  const { code, stderr } = await runCord(["serve"], { cwd, env: { ...env, ...changes } });
  expect(stderr).toContain(message);
  expect(code).toBe(2);
});

test("an organisation's app behind a proxy, with the model key already set", async () => {
  const { url, done, env, github, file } = await startAlone({ ANTHROPIC_API_KEY: MODEL_KEY });
  expect(await (await fetch(url)).text()).not.toContain("Claude API key");
  const address = "https://proxy.example.com/abc";
  const form = await fillIn(url, { organisation: " @Acme ", delivery: "proxy", address: ` ${address} `, modelKey: "" });
  expect(form.action).toContain(`${github.url}/organizations/Acme/settings/apps/new?`);
  expect(form.manifest.hook_attributes.url).toBe(address);
  await returnFromGitHub(form);
  await done;
  expect(withSavedCredentials(env).WEBHOOK_PROXY_URL).toBe(address);
  expect(readFileSync(file, "utf8")).not.toContain(MODEL_KEY);
});

test("mistakes and an outage are explained, and set-up can still finish", async () => {
  const { url, done, github, file } = await startAlone();
  for (const [changes, message] of [
    [{ organisation: '"><script>' }, "as it is in its GitHub address"],
    [{ address: "cord.example.com" }, "beginning with https://"],
    [{ address: "http://localhost:3000" }, "GitHub cannot reach that address"],
    [{ address: "https://smee.io/abc" }, "Choose “Through a proxy”"],
    [{ modelKey: "" }, "Give a Claude API key"],
    [{ modelKey: "key\nAPP_ID=2" }, "not an API key"],
    [{ modelKey: "wrong-key" }, "does not accept that key"],
    [{ address: "x".repeat(20_000) }, "too large"],
  ] as const) {
    const { page, manifest } = await fillIn(url, changes);
    expect(page).toContain(message);
    expect(page).not.toMatch(/<script|wrong-key/);
    expect(manifest).toBeNull();
  }
  const form = await fillIn(url, { address: "https://cord.example.com/api/github/webhooks/" });
  expect(form.manifest.hook_attributes.url).toBe("https://cord.example.com/api/github/webhooks");

  const hostStatus = new Promise((resolve) =>
    get(url, { headers: { host: "cord.example.com" } }, (response) => resolve(response.resume().statusCode)),
  );
  expect(await hostStatus).toBe(403);
  expect((await fetch(new URL("/", url))).status).toBe(403);
  expect((await fetch(`${form.manifest.redirect_url}?code=abc123&state=stale`)).status).toBe(403);
  expect(github.requests).toEqual([]);

  github.failNext("apps/create-from-manifest", { status: 500 });
  expect(await (await returnFromGitHub(form)).text()).toContain("(HTTP 500). Reload this page");
  expect(existsSync(file)).toBe(false);
  await returnFromGitHub(form);
  expect(await done).toContain("/installations/new");
});

test("credentials are never written over, and the new ones are not lost", async () => {
  const { url, done, env, file } = await startAlone();
  const form = await fillIn(url);
  writeFileSync(file, "# Mine\n");
  await Promise.all([expect(done).rejects.toThrow("The new app's credentials are in"), returnFromGitHub(form)]);
  expect(readFileSync(file, "utf8")).toBe("# Mine\n");
  expect(readdirSync(dirname(file))).toHaveLength(3);
  await expect(startGuide(env)).rejects.toThrow("move it away");
});

test("only credentials are read from the file, and the environment comes first", async () => {
  const { cwd, file } = await startWorld();
  mkdirSync(dirname(file), { recursive: true });
  const lines = ["APP_ID=1", "PRIVATE_KEY=saved", 'WEBHOOK_SECRET="saved"', "ANTHROPIC_BASE_URL=http://127.0.0.1:1"];
  writeFileSync(file, `\uFEFF${lines.join("\r\n")}\r\n`);
  const DATABASE_URL = join(cwd, ".cord/cord.db");
  const load = (env = {}) => withSavedCredentials({ DATABASE_URL, ...env });
  expect(load({ APP_ID: " " })).toEqual({ DATABASE_URL, APP_ID: "1", PRIVATE_KEY: "saved", WEBHOOK_SECRET: "saved" });
  expect(load({ WEBHOOK_SECRET: "given" }).WEBHOOK_SECRET).toBe("given");
  expect(load({ PRIVATE_KEY_PATH: "new.pem" }).PRIVATE_KEY).toBeUndefined();
  expect(load({ APP_ID: "2" })).toEqual({ DATABASE_URL, APP_ID: "2" });
});
