import { writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import type { Logger } from "pino";
import { runAgents } from "./agent/agent.ts";
import { openRuntime } from "./database.ts";
import { createModels, providerName } from "./models/models.ts";
import type { Models } from "./models/types.ts";
import { type Clock, systemClock } from "./runtime/clock.ts";
import type { Defaults } from "./runtime/defaults.ts";
import { SettingsError } from "./runtime/env.ts";
import type { Runtime } from "./runtime/runtime.ts";
import type { ToolSource } from "./runtime/tool.ts";
import { DATA_FOLDER, type Settings } from "./settings.ts";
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

function unknownModel({ providers }: Settings, tier: string, model: string): SettingsError {
  const setting = tier === "standard" ? "CORD_MODEL" : `CORD_MODEL_${tier.toUpperCase()}`;
  const provider = providerName(model);
  const [lack, section] =
    provider === undefined || providers?.[provider] ? ["known price", "prices"] : [`provider ${provider}`, "providers"];
  return new SettingsError(
    `The model ${model} has no ${lack}. Check ${setting}, or add to "${section}" in the file that CORD_CONFIG names.`,
  );
}

/** Only Cord's own folder: one that the operator chose may hold other things. */
async function hideFromGit(dataFolder: string): Promise<void> {
  if (dataFolder !== resolve(DATA_FOLDER)) return;
  await writeFile(join(dataFolder, ".gitignore"), "*\n", { flag: "wx" }).catch(() => {});
}

export async function createEngine(settings: Settings, options: EngineOptions): Promise<Engine> {
  const { lane, log, clock = systemClock, models = createModels({ ...settings, clock }), extraTools = [] } = options;
  const isKnownModel = (model: string): boolean => models.spec(model) !== undefined;
  const unknown = Object.entries(settings.models).find(([, model]) => !isKnownModel(model));
  if (unknown) throw unknownModel(settings, ...unknown);

  const { dataFolder, concurrency, packageHosts } = settings;
  const { runtime, release } = await openRuntime(settings.databaseUrl, { lane, clock, log, concurrency });
  await hideFromGit(dataFolder);
  const workspaces = new Workspaces({
    cacheDir: join(dataFolder, "repositories"),
    blobs: runtime.blobs,
    hiddenPaths: [dataFolder, process.cwd()],
  });
  const workspaceOf = ({ id, header }: Tree, repository = header.repository): Workspace =>
    workspaces.of({
      key: `${repository?.surface} ${repository?.name} ${repository?.commit}`,
      async archive() {
        const archive = repository && runtime.surfaces.get(repository.surface)?.archive?.(repository, id);
        if (!archive) throw new Error(`Nothing here can fetch the repository of tree ${id}.`);
        return archive;
      },
    });
  const team = settings.mcpServers && (await import("./mcp/team-tools.ts")).teamTools(runtime, settings.mcpServers);
  runAgents(runtime, {
    models,
    concurrency,
    extraTools: team ? [...extraTools, team.source] : extraTools,
    workspaceOf,
    sandbox: { packageHosts, works: async () => (await sandbox()).works },
  });

  const { budgetMicros, maxBudgetMicros, dailyMicros, maxNodes } = settings;
  return {
    runtime,
    defaults: { models: settings.models, budgetMicros, maxBudgetMicros, dailyMicros, maxNodes, isKnownModel },
    workspaceOf,
    sandbox,
    close: (graceMs) => runtime.close(graceMs).finally(release).finally(team?.close),
  };
}
