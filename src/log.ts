import { type DestinationStream, destination, type Logger, pino } from "pino";
import type { Env } from "./runtime/env.ts";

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

function scrubberFor(env: Env): (line: string) => string {
  const secrets = Object.keys(env)
    .filter((name) => SECRET_NAME.test(name))
    .map((name) => env[name]?.trim() ?? "")
    .filter((value) => value.length >= SHORTEST_SECRET_CHARS)
    .flatMap((value) => [JSON.stringify(value).slice(1, -1), encodeURIComponent(value)])
    .sort((a, b) => b.length - a.length);
  return (line) => [...secrets, ...SECRET_SHAPES].reduce<string>((text, each) => text.replaceAll(each, HIDDEN), line);
}

/** JSON lines on stderr. An error is reduced to its words, because clients hang requests and keys on theirs. */
export function createLog(level: string, env: Env = {}, stream: DestinationStream = destination(2)): Logger {
  const withoutQueries = (text?: string): string | undefined => text?.replace(/(https?:\/\/[^\s?]+)\?\S+/g, "$1");
  const err = (error: Error): object => ({
    type: error?.name,
    message: withoutQueries(error?.message ?? String(error)),
    stack: withoutQueries(error?.stack),
  });
  return pino({ level, base: undefined, serializers: { err }, hooks: { streamWrite: scrubberFor(env) } }, stream);
}
