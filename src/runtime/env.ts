import type * as z from "zod";

export type Env = Record<string, string | undefined>;

/** Stops start-up. The message names the setting and the fix, and never shows its value. */
export class SettingsError extends Error {}

/** Values are trimmed, and an empty one counts as not set. Each schema message continues the setting's name. */
export function parseEnv<Schema extends z.ZodType>(schema: Schema, env: Env): z.output<Schema> {
  const set = Object.entries(env).flatMap(([name, value]) => (value?.trim() ? [[name, value.trim()]] : []));
  const parsed = schema.safeParse(Object.fromEntries(set));
  if (parsed.success) return parsed.data;
  throw new SettingsError(
    parsed.error.issues.map(({ path, message }) => `${path.join(".")} ${message}`.trim()).join("\n"),
  );
}
