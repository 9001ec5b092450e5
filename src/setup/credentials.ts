import { randomUUID } from "node:crypto";
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseEnv as parseEnvFile } from "node:util";
import { type Env, SettingsError } from "../runtime/env.ts";
import { readStorageSettings } from "../settings.ts";

const APP_NAMES = ["APP_ID", "PRIVATE_KEY", "WEBHOOK_SECRET", "WEBHOOK_PROXY_URL"] as const;
/** No other name is read, so a file that came with a checkout cannot redirect a key or start a program. */
const NAMES = [
  ...APP_NAMES,
  "ANTHROPIC_API_KEY",
  "SLACK_BOT_TOKEN",
  "SLACK_APP_TOKEN",
  "SLACK_SIGNING_SECRET",
] as const;

export type Credentials = Partial<Record<(typeof NAMES)[number], string>>;

export function credentialsFile(env: Env): string {
  return join(readStorageSettings(env).dataFolder, "credentials", "cord.env");
}

function readCredentials(file: string): Env {
  try {
    return existsSync(file) ? (parseEnvFile(new TextDecoder().decode(readFileSync(file))) as Env) : {};
  } catch (error) {
    throw new SettingsError(`Cord cannot read its saved credentials: ${(error as Error).message}`);
  }
}

/** The environment, with the saved credentials in place of those that it lacks. */
export function withSavedCredentials(env: Env): Env {
  const saved = readCredentials(credentialsFile(env));
  const given = (name: string): string | undefined => env[name]?.trim() || undefined;
  if (given("PRIVATE_KEY_PATH")) delete saved.PRIVATE_KEY;
  const isAnotherApp = saved.APP_ID && given("APP_ID") && given("APP_ID") !== saved.APP_ID;
  if (isAnotherApp) for (const name of APP_NAMES) delete saved[name];
  return { ...env, ...Object.fromEntries(NAMES.map((name) => [name, given(name) ?? saved[name]])) };
}

/** GitHub gives an app's secrets out once, so what could stop them being saved is found before it is asked. */
export function prepareToSave(file: string): void {
  if (existsSync(file)) {
    throw new SettingsError(
      `${file} holds neither a GitHub App nor a Slack bot. Complete it, or move it away to create an app.`,
    );
  }
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    writeFileSync(join(dirname(file), ".gitignore"), "*\n");
  } catch (error) {
    throw new SettingsError(
      `Cord has nowhere to save credentials: ${(error as Error).message}. Run it in a folder that it may write to.`,
    );
  }
}

/** Each value is one bare word, which `docker run --env-file` reads the same way. */
export function saveCredentials(file: string, credentials: Credentials): void {
  const lines = Object.entries(credentials).flatMap(([name, value]) => (value ? [`${name}=${value}\n`] : []));
  const header = `# Keep this private. Cord reads only these names from it:\n# ${NAMES.join(" ")}\n`;
  const draft = `${file}.${randomUUID()}`;
  writeFileSync(draft, header + lines.join(""), { mode: 0o600, flag: "wx", flush: true });
  try {
    // Unlike a rename, a link never replaces a file.
    linkSync(draft, file);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new SettingsError(`Cord could not create ${file} (${code}). The new app's credentials are in ${draft}.`);
  }
  rmSync(draft);
}
