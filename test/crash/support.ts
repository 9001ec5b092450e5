import { vi } from "vitest";
import type { Script } from "../fakes/script.ts";
import { startCord as startProcess } from "../support/process.ts";
import { startCord } from "../support/server.ts";
import type { StackOptions } from "../support/stack.ts";

export const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 90_000, interval: 50 });

/** The fakes, with `cord serve` as a process of its own. `cord.start()` opens the same database in this one. */
export async function startFakes(script: Script, options: StackOptions = {}) {
  const cord = await startCord(script, options);
  await cord.stop();
  const launch = (env = {}) =>
    startProcess(["serve"], { cwd: cord.folder, env: { ...cord.env, LOG_LEVEL: "info", ...env } });
  async function serve(env = {}) {
    const server = await launch(env);
    const webhookUrl = `${(await server.until(/"url":"(http[^"]+)"/))[1]}/api/github/webhooks`;
    cord.github.deliverTo(webhookUrl);
    return { ...server, webhookUrl };
  }
  return Object.assign(cord, { launch, serve });
}
