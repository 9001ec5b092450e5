import { readFileSync } from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import * as z from "zod";
import { mcpServersSchema } from "./mcp/config.ts";
import { providerName, providersSchema } from "./models/models.ts";
import { pricesSchema } from "./models/prices.ts";
import { type Env, parseEnv, SettingsError } from "./runtime/env.ts";
import { toMicros } from "./tree/view.ts";

export const DATA_FOLDER = ".cord";

const LOG_LEVELS = ["trace", "debug", "info", "warn", "error", "fatal", "silent"];

const dollars = z
  .string()
  .regex(/^\$?(\d+(\.\d{1,6})?|\.\d{1,6})$/, "must be an amount in dollars, such as 5 or 2.50")
  .transform((text) => toMicros(Number(text.replace("$", ""))))
  .refine((micros) => micros > 0, "must be more than zero");
const count = z
  .string()
  .regex(/^[1-9]\d{0,5}$/, "must be a whole number from 1 to 999999")
  .transform(Number);

const storageSchema = z.object({
  DATABASE_URL: z
    .string()
    .refine(
      (url) => isPostgres(url) || !/^\w+:\/\//.test(url),
      "must be a SQLite file's path, or begin with postgres://",
    )
    .default(join(DATA_FOLDER, "cord.db")),
  LOG_LEVEL: z
    .string()
    .toLowerCase()
    .pipe(z.enum(LOG_LEVELS, `must be one of ${LOG_LEVELS.join(", ")}`))
    .optional(),
});

const envSchema = storageSchema.extend({
  ANTHROPIC_API_KEY: z.string().optional(),
  ANTHROPIC_BASE_URL: z
    .url({ protocol: /^https?$/, error: "must be an http or https URL" })
    .default("https://api.anthropic.com"),
  CORD_MODEL: z.string().default("claude-sonnet-5-6"),
  CORD_MODEL_FAST: z.string().optional(),
  CORD_MODEL_DEEP: z.string().optional(),
  CORD_BUDGET: dollars.optional(),
  CORD_MAX_BUDGET: dollars.default(toMicros(50)),
  CORD_DAILY_BUDGET: dollars.default(toMicros(50)),
  CORD_MAX_NODES: count.default(50),
  CORD_CONCURRENCY: count.default(16),
  CORD_PACKAGE_HOSTS: z.string().default(""),
  CORD_CONFIG: z.string().optional(),
});

const configSchema = z.strictObject({
  prices: pricesSchema.optional(),
  providers: providersSchema.optional(),
  mcpServers: mcpServersSchema.optional(),
});

export function isPostgres(databaseUrl: string): boolean {
  return /^postgres(ql)?:\/\//.test(databaseUrl);
}

/** For trees over a checkout. PostgreSQL is the servers', which could neither read it nor reach its user. */
export function localEnv(env: Env): Env {
  const { DATABASE_URL = "", ...rest } = env;
  return isPostgres(DATABASE_URL.trim()) ? rest : env;
}

function readConfig(path: string): z.infer<typeof configSchema> {
  try {
    return configSchema.parse(JSON.parse(new TextDecoder().decode(readFileSync(path))));
  } catch (error) {
    // A syntax error's own message quotes the file, which may hold keys.
    const syntax = error instanceof SyntaxError ? "It is not valid JSON." : (error as Error).message;
    throw new SettingsError(
      `CORD_CONFIG names ${path}, which cannot be used.\n${error instanceof z.ZodError ? z.prettifyError(error) : syntax}`,
    );
  }
}

export interface StorageSettings {
  databaseUrl: string;
  /** Where files that can be rebuilt are kept. */
  dataFolder: string;
  logLevel?: string;
}

/** Enough for the commands that only look at the database. */
export function readStorageSettings(env: Env): StorageSettings {
  const { DATABASE_URL: databaseUrl, LOG_LEVEL: logLevel } = parseEnv(storageSchema, env);
  return { databaseUrl, logLevel, dataFolder: resolve(isPostgres(databaseUrl) ? DATA_FOLDER : dirname(databaseUrl)) };
}

export interface Settings extends StorageSettings, z.infer<typeof configSchema> {
  claude?: { apiKey: string; baseUrl: string };
  models: { fast: string; standard: string; deep: string };
  budgetMicros: number;
  maxBudgetMicros: number;
  dailyMicros: number;
  maxNodes: number;
  concurrency: number;
  packageHosts: string[];
}

/** What every way of running agents needs. Each surface reads its own settings. */
export function readSettings(env: Env): Settings {
  const values = parseEnv(envSchema, env);
  const { CORD_MODEL: standard, ANTHROPIC_API_KEY: apiKey } = values;
  const isClaude = (model: string): boolean => providerName(model) === undefined;
  const models = {
    standard,
    fast: values.CORD_MODEL_FAST ?? (isClaude(standard) ? "claude-haiku-5-5" : standard),
    deep: values.CORD_MODEL_DEEP ?? (isClaude(standard) ? "claude-opus-5-6" : standard),
  };
  if (!apiKey && Object.values(models).some(isClaude)) {
    throw new SettingsError(
      "ANTHROPIC_API_KEY is not set. Create a key at https://platform.claude.com and set it, or name another provider's model as CORD_MODEL=PROVIDER/MODEL.",
    );
  }
  const budgetMicros = values.CORD_BUDGET ?? Math.min(toMicros(5), values.CORD_MAX_BUDGET);
  if (budgetMicros > values.CORD_MAX_BUDGET) {
    throw new SettingsError("CORD_BUDGET is above CORD_MAX_BUDGET. Lower the first or raise the second.");
  }
  const config = values.CORD_CONFIG ? readConfig(values.CORD_CONFIG) : {};
  // A relative path would name a file of whichever checkout Cord is run in.
  if (config.mcpServers && !isAbsolute(values.CORD_CONFIG ?? "")) {
    throw new SettingsError("CORD_CONFIG must be an absolute path when its file lists mcpServers.");
  }
  return {
    ...readStorageSettings(env),
    ...config,
    claude: apiKey ? { apiKey, baseUrl: values.ANTHROPIC_BASE_URL } : undefined,
    models,
    budgetMicros,
    maxBudgetMicros: values.CORD_MAX_BUDGET,
    dailyMicros: values.CORD_DAILY_BUDGET,
    maxNodes: values.CORD_MAX_NODES,
    concurrency: values.CORD_CONCURRENCY,
    packageHosts: values.CORD_PACKAGE_HOSTS.split(/[\s,]+/).filter(Boolean),
  };
}
