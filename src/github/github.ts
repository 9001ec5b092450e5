import type { RepositoryHost, ServedSurface, Services } from "../runtime/surface.ts";
import { App } from "./app.ts";
import { removeLateCopies } from "./batch-apply.ts";
import { beginCatchingUp, catchUp, catchUpInstallation } from "./catch-up.ts";
import { homeOf } from "./home.ts";
import { archive, createHost } from "./host.ts";
import { mirror } from "./mirror.ts";
import { projectTools } from "./project-tools.ts";
import { postReplies } from "./replies.ts";
import { onEvent } from "./router.ts";
import { readGitHubSettings } from "./settings.ts";
import { receiveWebhooks, type Webhooks } from "./webhooks.ts";

export type GitHubSurface = ServedSurface & Pick<Webhooks, "receive"> & { host: RepositoryHost };

export async function createGitHub(services: Services): Promise<GitHubSurface> {
  const app = new App(services, readGitHubSettings(services.env));
  await app.checkCredentials();
  const webhooks = await receiveWebhooks(app);
  return {
    ...webhooks,
    name: "github",
    host: createHost(app),
    onEvent: (event, signal) => onEvent(app, event, signal),
    jobs: {
      mirror: (treeId, signal) => mirror(app, treeId, signal),
      replies: (place, signal) => postReplies(app, place, signal),
      batch: (treeId, signal) => removeLateCopies(app, treeId, signal),
      "catch-up": () => catchUp(app),
      "catch-up-installation": (id, signal) => catchUpInstallation(app, id, signal),
    },
    archive: (repository, treeId) => archive(app, repository, treeId),
    tools: projectTools(app),
    urlOf: (tree) => homeOf(tree)?.url,
    async start() {
      await Promise.all([beginCatchingUp(app), webhooks.start()]);
    },
  };
}
