import { type DestinationStream, destination, type Logger, pino } from "pino";
import { secretsOf } from "./mcp/config.ts";
import type { Env } from "./runtime/env.ts";
import type { Settings } from "./settings.ts";

const HIDDEN = "[secret]";
const SECRET_NAME = /(KEY|TOKEN|SECRET|PASSWORD)$|^WEBHOOK_PROXY_URL$/i;
/** Anything shorter would also match ordinary words and numbers. */
const SHORTEST_SECRET_CHARS = 8;

/** Secrets that no setting holds, such as an installation's token. No pattern takes in a line's JSON quotes. */
const SECRET_SHAPES = [
  /-----BEGIN [A-Z ]*PRIVATE KEY-----[\w+/=\\ ]+(?<!\\)/g,
  /\b(gh[opsur]_|github_pat_|xox[a-z]-|xapp-|sk-)[\w.-]{8,}/g,
  /(?<=\bBearer )[\w.~+/=-]{8,}/gi,
  /(?<=:\/\/[^\s"/:@]{0,200}:)[^\s"/]+(?=@)/g,
];

/** The secrets that the operator gave, in the environment or in the file that CORD_CONFIG names. */
export function secretsIn(env: Env, { providers = {}, mcpServers = {} }: Partial<Settings> = {}): string[] {
  return [
    ...Object.entries(env).flatMap(([name, value = ""]) => (SECRET_NAME.test(name) ? value.trim() : [])),
    ...Object.values(providers).flatMap(({ apiKey }) => apiKey ?? []),
    ...Object.values(mcpServers).flatMap(secretsOf),
  ];
}

function scrubberFor(given: string[]): (line: string) => string {
  const secrets = given
    .filter((value) => value.length >= SHORTEST_SECRET_CHARS)
    .flatMap((value) => [JSON.stringify(value).slice(1, -1), encodeURIComponent(value)])
    .sort((a, b) => b.length - a.length);
  return (line) => [...secrets, ...SECRET_SHAPES].reduce<string>((text, each) => text.replaceAll(each, HIDDEN), line);
}

/** JSON lines on stderr. An error is reduced to its words, because clients hang requests and keys on theirs. */
export function createLog(level: string, secrets: string[] = [], stream: DestinationStream = destination(2)): Logger {
  const withoutQueries = (text?: string): string | undefined => text?.replace(/(https?:\/\/[^\s?]+)\?\S+/g, "$1");
  const err = (error: Error): object => ({
    type: error?.name,
    message: withoutQueries(error?.message ?? String(error)),
    stack: withoutQueries(error?.stack),
  });
  return pino({ level, base: undefined, serializers: { err }, hooks: { streamWrite: scrubberFor(secrets) } }, stream);
}
