import { once } from "node:events";
import { startServer } from "../server.ts";

/** Within the 30 seconds that most orchestrators allow before they kill a process. */
const SHUTDOWN_GRACE_MS = 25_000;

export async function serve(): Promise<void> {
  const server = await startServer(process.env);
  const { log } = server.engine.runtime;
  log.info({ url: server.url }, "Cord is listening");
  void server.engine.sandbox().then((sandbox) => {
    if (!sandbox.works) log.warn(`Agents cannot run commands, because there is no working sandbox. ${sandbox.reason}`);
  });

  await Promise.race([once(process, "SIGTERM"), once(process, "SIGINT")]);
  log.info("Stopping, once the calls in flight have finished");
  await server.close(SHUTDOWN_GRACE_MS);
}
