import { ProbotOctokit } from "probot";
import { readGitHubSettings } from "../github/settings.ts";
import { createLog } from "../log.ts";
import type { Env } from "../runtime/env.ts";
import { configuredSurfaces } from "../server.ts";
import { type Finding, failureOf, TIMEOUT_MS } from "./check.ts";
import { type AppManifest, readAppManifest } from "./manifests.ts";

const LEVELS = ["read", "write", "admin"];

interface Grant {
  permissions: Record<string, string | undefined>;
  events: string[];
}

function lacking({ default_permissions, default_events }: AppManifest, { permissions, events }: Grant): string[] {
  return [
    ...Object.entries(default_permissions)
      .filter(([name, level]) => LEVELS.indexOf(permissions[name] ?? "") < LEVELS.indexOf(level))
      .map(([name, level]) => `the permission ${name}: ${level}`),
    ...default_events.filter((event) => !events.includes(event)).map((event) => `the event ${event}`),
  ];
}

async function compare(api: ProbotOctokit, manifest: AppManifest): Promise<Finding[]> {
  const { data: app } = await api.rest.apps.getAuthenticated();
  if (!app) throw new Error("GitHub described no app.");
  const installations = await api.paginate(api.rest.apps.listInstallations, { per_page: 100 });
  const appLacks = lacking(manifest, app);

  const findings = installations.map((installation): Finding => {
    const { account, html_url: url, suspended_at: suspendedAt } = installation;
    const name = `The installation on ${account?.login ?? installation.id}`;
    if (suspendedAt) return { level: "FAIL", text: `${name} is suspended.`, fix: `Unsuspend it at ${url}` };
    const unaccepted = lacking(manifest, installation).filter((each) => !appLacks.includes(each));
    if (unaccepted.length === 0) return { level: "ok", text: `${name} has accepted what the app asks for.` };
    const fix = `Have an owner of that account review the request at ${url}`;
    return { level: "FAIL", text: `${name} has not accepted ${unaccepted.join(", ")}.`, fix };
  });
  if (findings.length === 0) {
    const fix = `Install it at ${app.html_url}/installations/new`;
    findings.push({ level: "FAIL", text: "The app is not installed anywhere.", fix });
  }
  const fix = "Add them in the app's settings, under Permissions & events. Each installation must then accept them.";
  return [
    appLacks.length > 0
      ? { level: "FAIL", text: `The app ${app.slug} lacks ${appLacks.join(", ")}.`, fix }
      : { level: "ok", text: `The app ${app.slug} has the permissions and events in app.yml.` },
    ...findings,
  ];
}

export async function checkGitHub(env: Env): Promise<Finding[]> {
  const { github, slack } = configuredSurfaces(env);
  if (!github && slack) return [{ level: "off", text: "Not set up." }];
  if (!github) {
    const fix = "Run cord serve to create a GitHub App, or set Slack's tokens. cord run needs neither.";
    return [{ level: "warn", text: "Not set up, so the server has nothing to serve.", fix }];
  }
  const { appId, privateKey, baseUrl } = readGitHubSettings(env);
  const api = new ProbotOctokit({
    auth: { appId, privateKey },
    baseUrl,
    log: createLog("silent"),
    request: { signal: AbortSignal.timeout(TIMEOUT_MS) },
    retry: { enabled: false },
    throttle: { enabled: false },
  });
  return compare(api, readAppManifest()).catch((error: Error & { status?: number }): Finding[] => [
    error.status === 401 || /integration not found/i.test(error.message)
      ? {
          level: "FAIL",
          text: "GitHub does not accept this APP_ID with this PRIVATE_KEY.",
          fix: "Take both from the same app's settings page, and check this machine's clock.",
        }
      : {
          level: "FAIL",
          text: `GitHub could not be asked (${failureOf(error)}).`,
          fix: "Check GITHUB_API_URL or GHE_HOST and this machine's network, or try again later.",
        },
  ]);
}
