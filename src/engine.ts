import { join } from "node:path";
import type { Logger } from "pino";
import { runAgents } from "./agent/agent.ts";
import { openRuntime } from "./database.ts";
import { createModels } from "./models/models.ts";
import type { Models } from "./models/types.ts";
import { type Clock, systemClock } from "./runtime/clock.ts";
import type { Defaults } from "./runtime/defaults.ts";
import { SettingsError } from "./runtime/env.ts";
import type { Runtime } from "./runtime/runtime.ts";
import type { ToolSource } from "./runtime/tool.ts";
import type { Settings } from "./settings.ts";
import type { Tree } from "./tree/tree.ts";
import { detectSandbox } from "./workspace/detect.ts";
import { type Workspace, Workspaces } from "./workspace/workspace.ts";

export interface EngineOptions {
  lane: string;
  log: Logger;
  clock?: Clock;
  models?: Models;
  extraTools?: ToolSource[];
}

/** The runtime and its agents, with no surface yet. Attach surfaces, then call `runtime.open`. */
export interface Engine {
  runtime: Runtime;
  defaults: Defaults;
  workspaceOf(tree: Tree): Workspace;
  sandbox(): ReturnType<typeof detectSandbox>;
  close(graceMs: number): Promise<void>;
}

let sandboxCheck: ReturnType<typeof detectSandbox> | undefined;

function sandbox(): ReturnType<typeof detectSandbox> {
  sandboxCheck ??= detectSandbox();
  return sandboxCheck;
}

export async function createEngine(settings: Settings, options: EngineOptions): Promise<Engine> {
  const { lane, log, clock = systemClock, models = createModels({ ...settings, clock }), extraTools = [] } = options;
  const isKnownModel = (model: string): boolean => models.spec(model) !== undefined;
  const unknown = Object.values(settings.models).find((model) => !isKnownModel(model));
  if (unknown) {
    throw new SettingsError(
      `The model ${unknown} has no known price. Check CORD_MODEL, or add the price to the file that CORD_CONFIG names.`,
    );
  }

  const { runtime, release } = await openRuntime(settings.databaseUrl, { lane, clock, log });
  const { dataFolder, concurrency, packageHosts } = settings;
  const workspaces = new Workspaces({
    cacheDir: join(dataFolder, "repositories"),
    blobs: runtime.blobs,
    hiddenPaths: [dataFolder, process.cwd()],
  });
  const workspaceOf = ({ id, header: { repository } }: Tree): Workspace =>
    workspaces.of({
      key: `${repository?.surface} ${repository?.name} ${repository?.commit}`,
      async archive() {
        const archive = repository && runtime.surfaces.get(repository.surface)?.archive?.(repository, id);
        if (!archive) throw new Error(`Nothing here can fetch the repository of tree ${id}.`);
        return archive;
      },
    });
  runAgents(runtime, {
    models,
    concurrency,
    extraTools,
    workspaceOf,
    sandbox: { packageHosts, works: async () => (await sandbox()).works },
  });

  const { budgetMicros, maxBudgetMicros, dailyMicros, maxNodes } = settings;
  return {
    runtime,
    defaults: { models: settings.models, budgetMicros, maxBudgetMicros, dailyMicros, maxNodes, isKnownModel },
    workspaceOf,
    sandbox,
    close: (graceMs) => runtime.close(graceMs).finally(release),
  };
}
