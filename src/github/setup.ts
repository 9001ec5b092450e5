import { type Defaults, defaultSetup, MAX_INSTRUCTION_CHARS } from "../runtime/defaults.ts";
import type { Origin } from "../runtime/surface.ts";
import { cleanIncoming } from "../text/clean.ts";
import type { Repository, Setup } from "../tree/types.ts";
import { cut, formatDollars, toMicros } from "../tree/view.ts";
import { isRestricted } from "./access.ts";
import type { App } from "./app.ts";
import { type Repo, unlessMissing } from "./client.ts";
import { CONFIG_PATH, type Config, parseConfig, type ReadConfig } from "./config.ts";
import type { Home } from "./home.ts";

/** What a tree takes from the default branch as it starts. An empty repository has no commit. */
export interface Snapshot {
  commit?: string;
  instructions: string;
}

export interface Prepared {
  setup: Setup;
  repository?: Repository;
  notices: string[];
}

/** `null` for a file above a megabyte, which GitHub does not send inline. */
async function readFile({ api, at }: Repo, path: string): Promise<string | null | undefined> {
  const file = (await unlessMissing(api.rest.repos.getContent({ ...at, path })))?.data;
  if (!file || Array.isArray(file) || file.type !== "file") return undefined;
  return file.encoding === "none" ? null : new TextDecoder().decode(Buffer.from(file.content, "base64"));
}

export async function readConfig({ defaults }: App, repo: Repo): Promise<ReadConfig> {
  const source = await readFile(repo, CONFIG_PATH);
  const read = parseConfig(source ?? "", defaults.isKnownModel);
  return source === null ? { ...read, problems: ["The file is too large."] } : read;
}

export async function readSnapshot(repo: Repo): Promise<Snapshot> {
  const [commits, agents, claude] = await Promise.all([
    unlessMissing(repo.api.rest.repos.listCommits({ ...repo.at, per_page: 1 })),
    readFile(repo, "AGENTS.md"),
    readFile(repo, "CLAUDE.md"),
  ]);
  return { commit: commits?.data[0]?.sha, instructions: agents ?? claude ?? "" };
}

export function rulesOf(config: Config): Pick<Home, "label" | "maxSubIssues" | "whoMayStart" | "whoMayAnswer"> {
  return {
    label: config.label,
    maxSubIssues: config.mirror === "checklist" ? 0 : config.max_sub_issues,
    whoMayStart: config.who_may_start,
    whoMayAnswer: config.who_may_answer,
  };
}

/** The repository's settings, held within the operator's ceilings. */
export function prepare(defaults: Defaults, repo: Repo, config: Config, snapshot: Snapshot, origin: Origin): Prepared {
  const notices: string[] = [];
  function within(key: string, wanted: number, ceiling: number, show: (value: number) => string): number {
    if (wanted > ceiling)
      notices.push(`${key} in ${CONFIG_PATH} is above this server's limit, so ${show(ceiling)} applies.`);
    return Math.min(wanted, ceiling);
  }
  const { place, starter, surfaces } = origin;
  const setup = defaultSetup(defaults, { place, starter, surfaces, dailyScope: `github:${repo.installation}` });
  if (config.budget) {
    setup.budgetMicros = within("budget", toMicros(config.budget), defaults.maxBudgetMicros, formatDollars);
  }
  if (config.daily_budget) {
    const micros = within("daily_budget", toMicros(config.daily_budget), defaults.dailyMicros, formatDollars);
    setup.daily.push({ scope: `github:repository:${repo.id}`, micros });
  }
  if (config.max_nodes) setup.maxNodes = within("max_nodes", config.max_nodes, defaults.maxNodes, String);

  const roomChars = MAX_INSTRUCTION_CHARS - config.instructions.length - 2;
  if (snapshot.instructions.length > roomChars) {
    notices.push(`Agents are given only the first ${roomChars} characters of the repository's instructions.`);
  }
  const { commit } = snapshot;
  return {
    notices,
    repository: commit
      ? { surface: "github", name: repo.name, commit, private: repo.private, restricted: isRestricted(config) }
      : undefined,
    setup: {
      ...setup,
      instructions: `${cleanIncoming(cut(snapshot.instructions, roomChars))}\n\n${config.instructions}`.trim(),
      models: { ...setup.models, ...config.models },
      maxDepth: config.max_depth,
      maxCalls: config.max_calls,
      webDomains: config.web_domains,
      approvePlan: config.approve_plan,
      changeCode: config.change_code,
      setupCommand: config.setup,
    },
  };
}

/** Adds the other surfaces that follow this repository, such as a Slack channel. */
export function withFollowers({ runtime }: App, prepared: Prepared): Prepared {
  const { repository, setup } = prepared;
  const followers = [...runtime.surfaces.values()]
    .map((surface) => [surface.name, repository && surface.follow?.(repository)])
    .filter(([, value]) => value !== undefined);
  return { ...prepared, setup: { ...setup, surfaces: { ...Object.fromEntries(followers), ...setup.surfaces } } };
}
