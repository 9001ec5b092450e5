// The real server between a fake GitHub and a scripted model. It needs no test runner.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { EngineOptions } from "../../src/engine.ts";
import { systemClock } from "../../src/runtime/clock.ts";
import { type Server, startServer } from "../../src/server.ts";
import { type ClaudeOptions, startClaude } from "../fakes/claude.ts";
import { type GitHubOptions, type RepoOptions, skippable, startGitHub } from "../fakes/github/github.ts";
import type { Script } from "../fakes/script.ts";
import { testDatabaseUrl } from "./database.ts";

export interface StackOptions extends Partial<EngineOptions> {
  env?: Record<string, string | undefined>;
  github?: GitHubOptions;
  claude?: ClaudeOptions;
  /** For `acme/api`, which is there from the start. */
  repo?: RepoOptions;
}

export async function startStack(script: Script, options: StackOptions = {}) {
  const { env: extraEnv, github: gitHubOptions, claude: claudeOptions, repo: repoOptions, ...engineOptions } = options;
  const folder = mkdtempSync(join(tmpdir(), "cord-"));
  const clock = skippable(options.clock ?? systemClock);
  const github = await startGitHub({ clock, ...gitHubOptions });
  const claude = await startClaude(script, { now: clock.now, ...claudeOptions });
  const env = {
    PORT: "0",
    HOST: "127.0.0.1",
    LOG_LEVEL: "silent",
    DATABASE_URL: await testDatabaseUrl(folder),
    ANTHROPIC_API_KEY: claude.apiKey,
    ANTHROPIC_BASE_URL: claude.url,
    ...github.env,
    ...extraEnv,
  };
  let running: Server | undefined;

  const stack = {
    github,
    claude,
    env,
    folder,
    /** The server and the fakes share it. `clock.advance(ms)` jumps ahead. */
    clock,
    repo: github.addRepo("acme/api", repoOptions),
    get server() {
      if (!running) throw new Error("The server is stopped.");
      return running;
    },
    get runtime() {
      return stack.server.engine.runtime;
    },
    async start(changes: StackOptions["env"] = {}) {
      running = await startServer({ ...env, ...changes }, { ...engineOptions, clock });
      github.deliverTo(`${running.url}/api/github/webhooks`);
    },
    /** Webhooks go unanswered until `start`. */
    async stop(graceMs = 0) {
      github.webhooks.sender = undefined;
      await running?.close(graceMs);
      running = undefined;
    },
    async restart(changes: StackOptions["env"] = {}) {
      await stack.stop();
      await stack.start(changes);
    },
    async close() {
      await stack.stop();
      await Promise.all([github.close(), claude.close()]);
      clock.cancelAll();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await stack.start().catch(async (error) => {
    await stack.close();
    throw error;
  });
  return stack;
}
