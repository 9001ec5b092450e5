import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { type GitHubOptions, startGitHub } from "../fakes/github/github.ts";

export const MODEL_KEY = "fake-model-key";

export async function listen(listener: RequestListener) {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** An empty folder, a fake GitHub, and a Models API whose refusals quote the key, as some providers' do. */
export async function startWorld(options: GitHubOptions = {}) {
  const cwd = mkdtempSync(join(tmpdir(), "cord-setup-"));
  const github = await startGitHub(options);
  const modelRequests: string[] = [];
  const modelsUrl = await listen(({ method, url = "", headers }, response) => {
    modelRequests.push(`${method} ${url}`);
    const key = headers["x-api-key"] ?? headers.authorization?.replace("Bearer ", "");
    const status = key !== MODEL_KEY ? 401 : /^\/v1\/models(\/claude-.*-5-\d)?$/.test(url) ? 200 : 404;
    response.writeHead(status, { "content-type": "application/json" });
    response.end(JSON.stringify(status === 200 ? {} : { error: { message: `No, ${key}` } }));
  });
  onTestFinished(async () => {
    await github.close();
    rmSync(cwd, { recursive: true, force: true });
    expect(github.violations).toEqual([]);
  });
  const env = { PORT: "0", HOST: "127.0.0.1", GITHUB_API_URL: github.url, ANTHROPIC_BASE_URL: modelsUrl };
  return { cwd, github, env, modelRequests, file: join(cwd, ".cord/credentials/cord.env") };
}
