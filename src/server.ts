import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import * as z from "zod";
import { SERVER_LANE } from "./database.ts";
import { createEngine, type Engine, type EngineOptions } from "./engine.ts";
import { createLog, secretsIn } from "./log.ts";
import { type Env, parseEnv, SettingsError } from "./runtime/env.ts";
import type { ServedSurface, Services } from "./runtime/surface.ts";
import { readSettings } from "./settings.ts";
import { checkDatabase, takeCensus } from "./store/maintenance.ts";
import { serveInspector, tokenHolders } from "./web/inspector.ts";
import { startMonitor } from "./web/monitor.ts";

const PORT_RULE = "must be a number from 0 to 65535";
const listenSchema = z.object({
  PORT: z.coerce.number(PORT_RULE).int(PORT_RULE).min(0, PORT_RULE).max(65_535, PORT_RULE).default(3000),
  HOST: z.string().default("localhost"),
  CORD_UI_TOKEN: z.string().min(32, "must have at least 32 characters. Make one with: openssl rand -hex 32").optional(),
});

const GITHUB_SETTINGS = ["APP_ID", "PRIVATE_KEY", "PRIVATE_KEY_PATH", "WEBHOOK_SECRET"];
const SLACK_SETTINGS = ["SLACK_BOT_TOKEN", "SLACK_SIGNING_SECRET", "SLACK_APP_TOKEN", "CORD_SLACK_CHANNELS"];

export interface Server {
  url: string;
  engine: Engine;
  close(graceMs: number): Promise<void>;
}

export function configuredSurfaces(env: Env): { github: boolean; slack: boolean } {
  const anySet = (names: string[]): boolean => names.some((name) => env[name]?.trim());
  return { github: anySet(GITHUB_SETTINGS), slack: anySet(SLACK_SETTINGS) };
}

/** Attaches GitHub and Slack. Each is loaded only if it is configured. */
export async function attachSurfaces(engine: Engine, env: Env, fetch?: Services["fetch"]): Promise<ServedSurface[]> {
  const { runtime, defaults, workspaceOf } = engine;
  const services: Services = {
    runtime,
    defaults,
    env,
    fetch,
    changesOf: (tree, head) => workspaceOf(tree).changes(head),
  };
  const wanted = configuredSurfaces(env);
  if (!wanted.github && !wanted.slack) {
    throw new SettingsError(
      "Neither GitHub nor Slack is set up. Set APP_ID, PRIVATE_KEY and WEBHOOK_SECRET, or SLACK_BOT_TOKEN.",
    );
  }
  const github = wanted.github ? await (await import("./github/github.ts")).createGitHub(services) : undefined;
  const slack = wanted.slack ? await (await import("./slack/slack.ts")).createSlack(services, github?.host) : undefined;
  const surfaces = [github, slack].filter((surface) => surface !== undefined);
  for (const surface of surfaces) runtime.attach(surface);
  return surfaces;
}

export async function startServer(env: Env, options: Partial<EngineOptions> = {}): Promise<Server> {
  const settings = readSettings(env);
  const { PORT, HOST, CORD_UI_TOKEN } = parseEnv(listenSchema, env);
  const log = options.log ?? createLog(settings.logLevel ?? "info", secretsIn(env, settings));
  const engine = await createEngine(settings, { lane: SERVER_LANE, ...options, log });
  const { runtime } = engine;
  const monitor = startMonitor(runtime, {
    check: () => checkDatabase(runtime.store.db),
    census: () => takeCensus(runtime.store, SERVER_LANE, runtime.clock.now()),
  });
  const inspectorGuard = CORD_UI_TOKEN && tokenHolders(CORD_UI_TOKEN);
  let surfaces: ServedSurface[] = [];

  async function route(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const countFor = monitor.timeRequest(response);
    if (await monitor.route(request, response)) return;
    if (inspectorGuard && (await serveInspector(runtime, inspectorGuard, request, response))) return;
    for (const surface of surfaces) if (await surface.route?.(request, response)) return countFor(surface.name);
    response.writeHead(404).end();
  }
  const http = createServer((request, response) =>
    route(request, response).catch((error: unknown) => {
      log.error({ err: error }, "A request failed");
      if (!response.headersSent) response.writeHead(500);
      response.end();
    }),
  );

  async function close(graceMs: number): Promise<void> {
    http.close();
    await Promise.all(surfaces.map((surface) => surface.stop?.()));
    await engine.close(graceMs);
    http.closeAllConnections();
  }

  try {
    surfaces = await attachSurfaces(engine, env);
    await once(http.listen(PORT, HOST), "listening").catch((error: Error) => {
      throw new SettingsError(`Cord cannot listen on HOST ${HOST} and PORT ${PORT}: ${error.message}`);
    });
    await runtime.open();
    await Promise.all(surfaces.map((surface) => surface.start?.()));
  } catch (error) {
    await close(0);
    throw error;
  }
  const host = HOST.includes(":") ? `[${HOST}]` : HOST;
  return { url: `http://${host}:${(http.address() as AddressInfo).port}`, engine, close };
}
