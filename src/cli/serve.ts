import { once } from "node:events";
import { configuredSurfaces, startServer } from "../server.ts";
import { credentialsFile, withSavedCredentials } from "../setup/credentials.ts";

/** Within the 30 seconds that most orchestrators allow before they kill a process. */
const SHUTDOWN_GRACE_MS = 25_000;

/** In production nobody can open a page on loopback, so there a missing setting stops start-up. */
async function setUpIfNeeded(): Promise<void> {
  const env = withSavedCredentials(process.env);
  const { github, slack } = configuredSurfaces(env);
  if (github || slack || env.NODE_ENV === "production") return;
  const { url, done } = await (await import("../setup/guide.ts")).startGuide(env);
  const { port } = new URL(url);
  console.error(`Cord is not set up yet. To create its GitHub App, open:\n\n  ${url}\n`);
  console.error(`From another machine, first run: ssh -L ${port}:127.0.0.1:${port} THIS_MACHINE`);
  console.error("For Slack alone, press Ctrl-C and set SLACK_BOT_TOKEN and SLACK_APP_TOKEN.\n");
  const installUrl = await done;
  console.error(`Saved the credentials in ${credentialsFile(env)}. Now install the app:\n\n  ${installUrl}\n`);
}

export async function serve(): Promise<void> {
  await setUpIfNeeded();
  const server = await startServer(withSavedCredentials(process.env));
  const { log } = server.engine.runtime;
  const stopping = Promise.race([once(process, "SIGTERM"), once(process, "SIGINT")]);
  log.info({ url: server.url }, "Cord is listening");
  void server.engine.sandbox().then((sandbox) => {
    if (!sandbox.works) log.warn(`Agents cannot run commands, because there is no working sandbox. ${sandbox.reason}`);
  });

  await stopping;
  log.info("Stopping, once the calls in flight have finished");
  await server.close(SHUTDOWN_GRACE_MS);
}
