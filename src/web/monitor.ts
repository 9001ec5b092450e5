import type { IncomingMessage, ServerResponse } from "node:http";
import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Runtime } from "../runtime/runtime.ts";
import type { State } from "../tree/types.ts";

const STATES: State[] = ["pending", "active", "waiting", "paused", "complete", "failed", "cancelled"];
const HEALTH_TIMEOUT_MS = 3_000;

type MetricOptions = { name: string; help: string; labelNames: string[]; registers: Registry[] };

/** What the monitor asks of the database. */
export interface Probe {
  check(): Promise<void>;
  census(): Promise<{ trees: { state: string; count: number }[]; unhandledEvents: number; dueJobs: number }>;
}

export interface Monitor {
  /** Serves /healthz and /metrics, and returns whether the request was for one of them. */
  route(request: IncomingMessage, response: ServerResponse): Promise<boolean>;
  /** Starts timing a request. Call the result if it turns out to be a surface's. */
  timeRequest(response: ServerResponse): (surface: string) => void;
}

/** Logs carry ids and states, and metrics only counts: never a name or a word that anyone wrote. */
export function startMonitor(runtime: Runtime, probe: Probe): Monitor {
  const registry = new Registry();
  const metric = (name: string, help: string, ...labelNames: string[]): MetricOptions => ({
    name: `cord_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const trees = new Gauge(metric("trees", "Trees in the database, by their root's state.", "state"));
  const events = new Gauge(metric("events_waiting", "Events that are stored and not yet handled."));
  const jobs = new Gauge(metric("jobs_due", "Jobs that are running or due to run."));
  const changes = new Counter(metric("node_changes_total", "Nodes that this process moved into a state.", "state"));
  const calls = new Counter(metric("model_calls_total", "Model calls that this process settled."));
  const spend = new Counter(metric("spend_dollars_total", "What those calls were charged."));
  const requests = new Histogram(metric("webhook_seconds", "Time to answer a webhook.", "surface", "status"));
  for (const state of STATES) changes.inc({ state }, 0);

  runtime.watchNodes((tree, node, before) => {
    calls.inc(before?.calls.filter(({ id }) => !node.calls.some((call) => call.id === id)).length ?? 0);
    spend.inc(Math.max(0, node.costMicros - (before?.costMicros ?? 0)) / 1e6);
    const { id, state, attempts, costMicros } = node;
    if (state === before?.state && attempts === before.attempts) return;
    changes.inc({ state });
    runtime.log.info({ tree, node: id, attempt: attempts, from: before?.state, state, costMicros }, "A node moved on");
  });

  async function metrics(): Promise<string> {
    const census = await probe.census();
    for (const state of STATES) trees.set({ state }, census.trees.find((row) => row.state === state)?.count ?? 0);
    events.set(census.unhandledEvents);
    jobs.set(census.dueJobs);
    return registry.metrics();
  }

  function databaseAnswers(): Promise<boolean> {
    return new Promise((resolve) => {
      const cancel = runtime.clock.after(HEALTH_TIMEOUT_MS, () => resolve(false));
      const failed = (error: unknown): void => {
        runtime.log.error({ err: error }, "The database failed its health check");
        resolve(false);
      };
      probe
        .check()
        .then(() => resolve(true), failed)
        .finally(cancel);
    });
  }

  return {
    async route(request, response) {
      const [path] = (request.url ?? "").split("?");
      if (path === "/metrics") {
        const text = await metrics();
        response.writeHead(200, { "content-type": registry.contentType }).end(text);
      } else if (path === "/healthz") {
        const healthy = await databaseAnswers();
        response.writeHead(healthy ? 200 : 503, { "content-type": "text/plain", "cache-control": "no-store" });
        response.end(healthy ? "ok\n" : "The database does not answer.\n");
      }
      return response.writableEnded;
    },
    timeRequest(response) {
      const stop = requests.startTimer();
      return (surface) => {
        const observe = (): void => void stop({ surface, status: response.statusCode });
        if (response.writableEnded) observe();
        else response.once("close", observe);
      };
    },
  };
}
