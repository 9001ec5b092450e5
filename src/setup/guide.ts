import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { Octokit } from "@octokit/rest";
import readBody from "raw-body";
import * as z from "zod";
import { readGitHubAddresses } from "../github/settings.ts";
import { createLog } from "../log.ts";
import { providerName } from "../models/models.ts";
import type { Env } from "../runtime/env.ts";
import { readSettings } from "../settings.ts";
import type { Html } from "../web/html.ts";
import { loopbackOnly } from "../web/inspector.ts";
import { type Answers, answersSchema } from "./answers.ts";
import { failureOf, TIMEOUT_MS } from "./check.ts";
import { askForModel } from "./check-models.ts";
import { credentialsFile, prepareToSave, saveCredentials } from "./credentials.ts";
import { readAppManifest } from "./manifests.ts";
import { donePage, formPage, problemPage, reviewPage } from "./pages.ts";

const MAX_FORM_BYTES = 16 * 1024;
const HEADERS = {
  "content-type": "text/html; charset=utf-8",
  "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'",
  "referrer-policy": "strict-origin",
  "cache-control": "no-store",
  connection: "close",
};

const createdSchema = z.object({ id: z.int(), html_url: z.url(), pem: z.string(), webhook_secret: z.string() });

type Reply = [status: number, page: Html];

export interface Guide {
  /** Holds the secret without which the guide answers nobody. */
  url: string;
  /** The app's install page, once its credentials are saved. */
  done: Promise<string>;
}

/** Throws if any other setting is wrong, so that no app is created for a server that cannot start. */
function lacksModelKey(env: Env): boolean {
  const { models } = readSettings({ ...env, ANTHROPIC_API_KEY: "to come" });
  return !env.ANTHROPIC_API_KEY?.trim() && Object.values(models).some((model) => !providerName(model));
}

/** GitHub's manifest flow. It has a port of its own, because a tunnel may already lead to the server's. */
export async function startGuide(env: Env): Promise<Guide> {
  const asksForKey = lacksModelKey(env);
  const { baseUrl, proxyUrl } = readGitHubAddresses(env);
  const webUrl = baseUrl.endsWith("/api/v3") ? baseUrl.replace(/\/api\/v3$/, "") : baseUrl.replace("://api.", "://");
  const manifest = readAppManifest();
  const file = credentialsFile(env);
  prepareToSave(file);
  const state = randomBytes(16).toString("hex");
  let answers: Answers | undefined;
  let outcome: Promise<string> | undefined;

  async function keyProblems(key: string): Promise<string[]> {
    if (!key) return ["Give a Claude API key."];
    const settings = readSettings({ ...env, ANTHROPIC_API_KEY: key });
    const model = Object.values(settings.models).find((each) => !providerName(each)) ?? "";
    const status = await askForModel(settings, model).catch((error) => error.status);
    return status === 401 ? ["Claude does not accept that key. Paste it again, or create another."] : [];
  }

  async function review(request: IncomingMessage): Promise<Reply> {
    const typed = Object.fromEntries(new URLSearchParams(String(await readBody(request, { limit: MAX_FORM_BYTES }))));
    const { data, error } = answersSchema.safeParse(typed);
    const problems = error?.issues.map(({ message }) => message) ?? [];
    if (data && asksForKey) problems.push(...(await keyProblems(data.modelKey)));
    if (!data || problems.length > 0) return [400, formPage(typed, asksForKey, problems)];
    answers = data;
    const { organisation, webhookUrl } = data;
    const action = `${webUrl}${organisation && `/organizations/${organisation}`}/settings/apps/new?state=${state}`;
    const addresses = {
      url: `${webUrl}/${organisation}`,
      hook_attributes: { url: webhookUrl },
      redirect_url: `http://${request.headers.host}/created`,
    };
    return [200, reviewPage(action, { ...manifest, ...addresses }, webhookUrl)];
  }

  async function save(created: unknown, { proxyUrl, modelKey }: Answers): Promise<string> {
    const app = createdSchema.parse(created);
    saveCredentials(file, {
      APP_ID: String(app.id),
      PRIVATE_KEY: Buffer.from(app.pem).toString("base64"),
      WEBHOOK_SECRET: app.webhook_secret,
      WEBHOOK_PROXY_URL: proxyUrl,
      ANTHROPIC_API_KEY: modelKey,
    });
    return `${app.html_url}/installations/new`;
  }

  async function convert(code: string, given: Answers): Promise<Reply> {
    const request = { signal: AbortSignal.timeout(TIMEOUT_MS) };
    const { apps } = new Octokit({ baseUrl, request, log: createLog("silent") }).rest;
    const created = await apps.createFromManifest({ code }).catch((error: Error) => error);
    if (created instanceof Error) {
      const fix = "Reload this page to try again. After an hour, delete the app on GitHub and start again.";
      return [502, problemPage(`GitHub did not hand over the app (${failureOf(created)}). ${fix}`)];
    }
    outcome ??= save(created.data, given);
    return [200, donePage(await outcome, file)];
  }

  async function answer(request: IncomingMessage): Promise<Reply> {
    const { pathname, searchParams } = new URL(request.url ?? "", "http://localhost");
    if (loopbackOnly(request) || searchParams.get("state") !== state) {
      return [403, problemPage("Open the whole address that Cord printed in its terminal.")];
    }
    if (pathname === "/" && request.method === "POST") return review(request);
    if (pathname === "/") return [200, formPage({ delivery: proxyUrl && "proxy", address: proxyUrl }, asksForKey, [])];
    const code = searchParams.get("code");
    if (pathname === "/created" && code && answers) return convert(code, answers);
    return [404, problemPage("Start from the address that Cord printed in its terminal.")];
  }

  const server = createServer(async (request, response) => {
    // A browser that has gone away must not keep the server from starting.
    const closed = new Promise((resolve) => response.on("close", resolve));
    const [status, page] = await answer(request).catch((error: Error & { status?: number }): Reply => {
      return [error.status ?? 500, problemPage(error.message)];
    });
    response.writeHead(status, HEADERS).end(page.markup);
    await closed;
    if (outcome) server.close().closeAllConnections();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/?state=${state}`,
    done: once(server, "close").then(() => outcome as Promise<string>),
  };
}
