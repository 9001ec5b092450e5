import { createReadStream, existsSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { SettingsError } from "../runtime/env.ts";

const MAX_PLAN_BYTES = 400_000;
/**
 * One ASCII word (other scripts may write a sentence with no spaces) with a slash or an extension,
 * or anything that both begins and ends as a path does.
 */
const LOOKS_LIKE_PATH = /^(?!\w+:\/\/)(?=[!->@-~]+$)(?:.*[/\\]|.*\.[a-z]\w{0,8}$)|^(?:\.{0,2}|~)\/.*\.\w+$/i;
const READ_PROBLEMS: Record<string, string> = {
  ENOENT: "does not exist. Check the path, or write the goal as a sentence",
  EISDIR: "is a folder. Name a file in it, or write the goal as a sentence",
  EACCES: "cannot be read. Check its permissions",
};

/** The goal that the command line gives: its words, or the text of the one file that it names. */
export async function readGoal(words: string[]): Promise<string> {
  const given = words.join(" ");
  const isFile = words.length === 1 && (existsSync(given) || LOOKS_LIKE_PATH.test(given));
  return isFile ? readPlan(given) : given;
}

async function readPlan(path: string): Promise<string> {
  const refuse = (problem: string): never => {
    throw new SettingsError(`The plan ${path} ${problem}.`);
  };
  const bytes = await buffer(createReadStream(path, { end: MAX_PLAN_BYTES })).catch((error: NodeJS.ErrnoException) =>
    refuse(READ_PROBLEMS[error.code ?? ""] ?? `cannot be read: ${error.message}`),
  );
  if (bytes.length > MAX_PLAN_BYTES) refuse(`is over the limit of ${MAX_PLAN_BYTES / 1000} kB. Shorten it`);

  const { legacyHookDecode } = await import("@exodus/bytes/encoding-lite.js");
  const text = legacyHookDecode(bytes, "utf-8");
  if (/[\0\ufffd]/.test(text)) refuse("is binary, or is text in an old encoding. Save it as UTF-8 text");
  if (!text.trim()) refuse("is empty. Write what you want done in it");
  return text.replace(/\r\n?/g, "\n");
}
