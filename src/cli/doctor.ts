import { type Env, SettingsError } from "../runtime/env.ts";
import type { Finding } from "../setup/check.ts";
import { checkGitHub } from "../setup/check-github.ts";
import { checkSandbox, checkStore } from "../setup/check-machine.ts";
import { checkModels } from "../setup/check-models.ts";
import { checkSlack } from "../setup/check-slack.ts";
import { withSavedCredentials } from "../setup/credentials.ts";

const INDENT = " ".repeat(16);
const CHECKS: Record<string, (env: Env) => Promise<Finding[]>> = {
  Model: checkModels,
  GitHub: checkGitHub,
  Slack: checkSlack,
  Database: checkStore,
  Sandbox: checkSandbox,
};

/** A wrong setting's message holds its own fix. */
function wrongSetting(error: unknown): Finding[] {
  if (!(error instanceof SettingsError)) throw error;
  return [{ level: "FAIL", text: error.message }];
}

export async function doctor(): Promise<void> {
  const env = withSavedCredentials(process.env);
  for (const [subject, check] of Object.entries(CHECKS)) {
    for (const { level, text, fix } of await check(env).catch(wrongSetting)) {
      const words = fix ? `${text}\nFix: ${fix}` : text;
      console.log(`${level.padEnd(6)}${subject.padEnd(10)}${words.replaceAll("\n", `\n${INDENT}`)}`);
      if (level === "FAIL") process.exitCode = 1;
    }
  }
}
