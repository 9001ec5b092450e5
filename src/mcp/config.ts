import { isAbsolute } from "node:path";
import * as z from "zod";
import type { Tree } from "../tree/tree.ts";

/** Shorter values, such as "1" or "true", are settings, and hiding them would garble every result. */
const SHORTEST_SECRET_CHARS = 8;

const WHERE = 'List where it is allowed: "owner/name", "owner/*", "terminal" or "slack"';
const WHICH = 'List the tools that are allowed, or ["*"] for all';
const strings = z.record(z.string(), z.string());

const serverSchema = z
  .strictObject({
    type: z.enum(["stdio", "http", "streamable-http"]).optional(),
    command: z.string().trim().min(1).optional(),
    args: z.array(z.string()).default([]),
    env: strings.default({}),
    cwd: z.string().refine(isAbsolute, "Give an absolute path").optional(),
    url: z.url({ protocol: /^https?$/, error: "Give an http or https URL" }).optional(),
    headers: strings.default({}),
    repositories: z.array(
      z
        .string()
        .trim()
        .toLowerCase()
        .regex(/^(terminal|slack|[\w.-]+\/([\w.-]+|\*))$/, WHERE),
      WHERE,
    ),
    tools: z.array(z.string().trim(), WHICH),
    timeoutSeconds: z.number().positive().max(3_600).default(60),
  })
  .refine(({ command, url }) => !command !== !url, "Give either command or url")
  .refine((server) => !/\$\{\w+/.test(JSON.stringify(server)), "Variables are not expanded. Write the value itself");

/** The usual `mcpServers` JSON, with what each server is allowed for. */
export const mcpServersSchema = z.record(z.string(), serverSchema);
export type ServerConfig = z.infer<typeof serverSchema>;

/** Only GitHub vouches for a repository's name. A checkout could call itself anything. */
export function isAllowed({ repositories }: ServerConfig, { header: { repository }, setup }: Tree): boolean {
  if (repository?.surface !== "github") return repositories.includes(setup.starter.surface);
  const name = repository.name.toLowerCase();
  return repositories.includes(name) || repositories.includes(`${name.split("/")[0]}/*`);
}

/** Longest first, so that no secret is left half hidden by one that it contains. */
export function secretsOf({ env, headers, args, url = "" }: ServerConfig): string[] {
  const values = [...Object.values(env), ...Object.values(headers)];
  const tokens = Object.values(headers).map((value) => value.replace(/^\w+ +/, ""));
  const flags = [...args.join(" ").matchAll(/-(?:key|token|secret|password)[= ](\S+)/gi)].map(
    ([, value = ""]) => value,
  );
  const inUrls = [url, ...args, ...values]
    .filter((text) => URL.canParse(text))
    .map((text) => new URL(text))
    .flatMap(({ password, searchParams }) => [password, ...searchParams.values()]);
  return [url, ...values, ...tokens, ...flags, ...inUrls]
    .filter((secret) => secret.length >= SHORTEST_SECRET_CHARS)
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)])
    .sort((a, b) => b.length - a.length);
}
