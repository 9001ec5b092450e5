import { openStore } from "../database.ts";
import type { Env } from "../runtime/env.ts";
import { isPostgres, readStorageSettings } from "../settings.ts";
import { checkDatabase } from "../store/maintenance.ts";
import { detectSandbox } from "../workspace/detect.ts";
import type { Finding } from "./check.ts";

export async function checkStore(env: Env): Promise<Finding[]> {
  const { databaseUrl } = readStorageSettings(env);
  const [name, fix] = isPostgres(databaseUrl)
    ? ["PostgreSQL", "Check that the server is running, and that the database, user and password in the URL exist."]
    : [`SQLite at ${databaseUrl}`, "Set DATABASE_URL to a file in a folder that this user may write to."];
  try {
    const { db } = await openStore(databaseUrl);
    await checkDatabase(db).finally(() => db.destroy());
    return [{ level: "ok", text: `${name} is ready.` }];
  } catch (error) {
    return [{ level: "FAIL", text: (error as Error).message, fix }];
  }
}

export async function checkSandbox(): Promise<Finding[]> {
  const sandbox = await detectSandbox();
  if (sandbox.works) return [{ level: "ok", text: "Agents can run commands." }];
  const fix = [
    "On Debian or Ubuntu: apt-get install bubblewrap git",
    "On Ubuntu 24.04 or later, also: sysctl kernel.apparmor_restrict_unprivileged_userns=0",
    "In a container, --security-opt for each of seccomp=unconfined, apparmor=unconfined and systempaths=unconfined",
  ].join("\n");
  return [{ level: "warn", text: `Agents cannot run commands. ${sandbox.reason}`, fix }];
}
