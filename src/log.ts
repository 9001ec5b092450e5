import { destination, type Logger, pino } from "pino";

/** JSON lines on stderr. An error is reduced to its words, because clients hang requests and keys on theirs. */
export function createLog(level: string): Logger {
  const withoutQueries = (text?: string): string | undefined => text?.replace(/(https?:\/\/[^\s?]+)\?\S+/g, "$1");
  const err = (error: Error): object => ({
    type: error?.name,
    message: withoutQueries(error?.message ?? String(error)),
    stack: withoutQueries(error?.stack),
  });
  return pino({ level, base: undefined, serializers: { err } }, destination(2));
}
