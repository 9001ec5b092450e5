import { SettingsError } from "../runtime/env.ts";
import type { RepositoryHost, ServedSurface, Services } from "../runtime/surface.ts";
import { Api, ShutOut } from "./api.ts";
import { catchUp, catchUpEverywhere, watch } from "./catch-up.ts";
import { eventFrom, type SlackEvent } from "./events.ts";
import { handle } from "./handlers.ts";
import { mirror } from "./mirror.ts";
import type { Place, Slack } from "./places.ts";
import { sendReply } from "./posts.ts";
import { readSlackSettings } from "./settings.ts";
import { listen } from "./transport.ts";

export interface SlackSurface extends ServedSurface {
  /** Stores a payload as either transport would, once it is known to be from Slack. */
  deliver(body: unknown): Promise<void>;
}

export async function createSlack(services: Services, host?: RepositoryHost): Promise<SlackSurface> {
  const { runtime, defaults, env } = services;
  const settings = readSlackSettings(env, host !== undefined);
  const api = new Api(runtime, settings, services.fetch ?? fetch);
  const slack: Slack = { runtime, defaults, api, host, links: settings.CORD_SLACK_CHANNELS };
  await api.identity().catch((error: unknown) => {
    if (error instanceof ShutOut) {
      throw new SettingsError(`Slack refused SLACK_BOT_TOKEN (${error.code}). Copy it again from OAuth & Permissions.`);
    }
    runtime.log.warn({ err: error }, "Slack cannot be reached yet");
  });

  async function deliver(body: unknown): Promise<void> {
    const event = eventFrom(body);
    if (event) await runtime.receive("slack", event);
  }
  const transport = listen(services, settings, deliver);

  return {
    ...transport,
    name: "slack",
    deliver,
    onEvent: ({ payload }, signal) => handle(slack, payload as SlackEvent, signal),
    jobs: {
      mirror: (treeId, signal) => mirror(slack, treeId, signal),
      reply: (scope, signal) => sendReply(slack, scope, signal),
      watch: (channel) => watch(slack, channel),
      "catch-up": (channel) => catchUp(slack, channel),
    },
    follow({ name }): Place | undefined {
      const [channel] = [...slack.links].find(([, linked]) => linked.toLowerCase() === name.toLowerCase()) ?? [];
      return channel ? { channel } : undefined;
    },
    async start() {
      await transport.start?.();
      await catchUpEverywhere(slack);
    },
  };
}
