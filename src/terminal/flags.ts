import { type Env, SettingsError } from "../runtime/env.ts";

export interface Flags {
  budget?: string;
  model?: string;
  maxNodes?: string;
  concurrency?: string;
  json?: boolean;
}

/** Each flag is read as the setting that it overrides. */
const OVERRIDES = [
  { key: "budget", flag: "--budget", setting: "CORD_BUDGET" },
  { key: "model", flag: "--model", setting: "CORD_MODEL" },
  { key: "maxNodes", flag: "--max-nodes", setting: "CORD_MAX_NODES" },
  { key: "concurrency", flag: "--concurrency", setting: "CORD_CONCURRENCY" },
] as const;

/** A person at a terminal spends their own money. */
const NO_CEILINGS: Env = {
  CORD_MAX_BUDGET: "1000000000",
  CORD_DAILY_BUDGET: undefined,
  CORD_MAX_NODES: undefined,
  CORD_CONCURRENCY: undefined,
};

/** Calls `read` with the settings that the flags give. An error in one is reported under the flag's name. */
export async function withFlags<Result>(env: Env, flags: Flags, read: (env: Env) => Promise<Result>): Promise<Result> {
  const given = OVERRIDES.filter(({ key }) => flags[key] !== undefined);
  const blank = given.find(({ key }) => !flags[key]?.trim());
  if (blank) throw new SettingsError(`${blank.flag} is empty. Give it a value, or leave it out.`);
  try {
    return await read({
      ...env,
      ...NO_CEILINGS,
      ...Object.fromEntries(given.map(({ key, setting }) => [setting, flags[key]])),
    });
  } catch (error) {
    if (!(error instanceof SettingsError)) throw error;
    const flagFor = (name: string): string => given.find(({ setting }) => setting === name)?.flag ?? name;
    throw new SettingsError(error.message.replace(/CORD_\w+/g, flagFor));
  }
}
