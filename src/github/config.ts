import { parse } from "yaml";
import * as z from "zod";
import { MAX_CALLS, MAX_DEPTH } from "../runtime/defaults.ts";
import { normalizeLines } from "../text/markdown.ts";
import { LOGIN, ROLES } from "./access.ts";

export const CONFIG_PATH = ".github/cord.yml";
export const DEFAULT_LABEL = "cord";
export const TASK_LABEL = "cord:task";
const MAX_CONFIG_CHARS = 64_000;

const DOLLARS = "must be a number of dollars, such as 5 or 2.50, with no $ sign or quotes";
const DOMAIN = "must be a domain alone, such as docs.example.com";
const dollars = z.number(DOLLARS).min(0.01, DOLLARS);
const flag = z.boolean("must be true or false");
const words = z.string("must be text").trim().min(1, "must not be empty");

function count(least: number, most: number): z.ZodNumber {
  const rule = `must be a whole number from ${least} to ${most}`;
  return z.number(rule).int(rule).min(least, rule).max(most, rule);
}

function section<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const keys = Object.keys(shape).join(", ");
  return z.strictObject(shape, {
    error: ({ code }) =>
      code === "unrecognized_keys" ? `is not a setting. Use one of: ${keys}` : `must hold: ${keys}`,
  });
}

const WHO = `must be ${ROLES.join(", ")} or a list of logins with no @`;
const who = z.union([z.enum(ROLES), z.array(z.string().regex(LOGIN, WHO))], WHO);

export const configSchema = section({
  label: words
    .max(50, "must be at most 50 characters")
    .refine((label) => label.toLowerCase() !== TASK_LABEL, "is the label of Cord's sub-issues. Choose another")
    .default(DEFAULT_LABEL)
    .describe("The label that starts a tree."),
  models: section({ fast: words.optional(), standard: words.optional(), deep: words.optional() })
    .optional()
    .describe("The model for each tier."),
  budget: dollars.optional().describe("Dollars that one tree may spend before it asks."),
  daily_budget: dollars.optional().describe("Dollars that all of this repository's trees may spend in a UTC day."),
  max_nodes: count(1, 999_999).optional().describe("Tasks and questions in one tree."),
  max_depth: count(1, MAX_DEPTH).default(MAX_DEPTH).describe("Levels in one tree."),
  max_calls: count(2, MAX_CALLS).default(MAX_CALLS).describe("Model calls for one task."),
  who_may_start: who.default("write").describe("The least role, or the logins, that may start and steer trees."),
  who_may_answer: who.default("write").describe("The least role, or the logins, that may also answer any question."),
  mirror: z
    .enum(["sub-issues", "checklist"], "must be sub-issues or checklist")
    .default("sub-issues")
    .describe("Whether tasks get sub-issues, or only a line in the status comment."),
  max_sub_issues: count(0, 100).default(20).describe("Sub-issues for one tree."),
  instructions: z
    .string("must be text")
    .max(10_000, "must be at most 10,000 characters. Put more in AGENTS.md")
    .default("")
    .describe("Given to every agent, after AGENTS.md or CLAUDE.md."),
  web_domains: z
    .array(z.string(DOMAIN).toLowerCase().regex(z.regexes.domain, DOMAIN), "must be a list, such as [docs.example.com]")
    .default([])
    .describe("Domains that agents in a private repository may fetch from without asking."),
  approve_plan: flag.default(false).describe("Whether a person approves the plan before it runs."),
  change_code: flag.default(true).describe("Whether agents may change files."),
  setup: words.optional().describe("The command that prepares the sandbox, such as npm ci."),
});

export type Config = z.infer<typeof configSchema>;

/** With any `problems`, `config` is good only for telling whose request to refuse. */
export interface ReadConfig {
  config: Config;
  problems: string[];
}

export function parseConfig(source: string, isKnownModel: (model: string) => boolean): ReadConfig {
  const broken = (problems: string[], label?: unknown): ReadConfig => ({
    config: configSchema.safeParse({ label }).data ?? configSchema.parse({}),
    problems,
  });
  if (source.length > MAX_CONFIG_CHARS) return broken([`The file must be at most ${MAX_CONFIG_CHARS} characters.`]);
  let data: { label?: unknown };
  try {
    data = parse(normalizeLines(source), asMeant, { logLevel: "error" }) ?? {};
  } catch (error) {
    return broken([`It is not valid YAML: ${(error as Error).message.split("\n", 1)[0]?.replace(/:$/, "")}.`]);
  }
  const parsed = configSchema.safeParse(data);
  if (!parsed.success) return broken(parsed.error.issues.flatMap(describe), data.label);
  const unknown = Object.entries(parsed.data.models ?? {}).filter(([, model]) => !isKnownModel(model));
  return {
    config: parsed.data,
    problems: unknown.map(([tier]) => `\`models.${tier}\` is not a model that this server knows. Check the spelling.`),
  };
}

/** A key with nothing after it is not set, and a choice may be written in any case. */
function asMeant(key: unknown, value: unknown): unknown {
  const isChoice = key === "mirror" || key === "who_may_start" || key === "who_may_answer";
  return isChoice && typeof value === "string" ? value.toLowerCase() : (value ?? undefined);
}

function describe(issue: z.core.$ZodIssue): string[] {
  const paths = issue.code === "unrecognized_keys" ? issue.keys.map((key) => [...issue.path, key]) : [issue.path];
  return paths.map((path) => `${path.length > 0 ? `\`${path.join(".")}\`` : "The file"} ${issue.message}.`);
}
