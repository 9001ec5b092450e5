import { type App, HTTPReceiver, type ReceiverEvent, SocketModeReceiver } from "@slack/bolt";
import { SettingsError } from "../runtime/env.ts";
import type { ServedSurface, Services } from "../runtime/surface.ts";
import { boltLogger } from "./api.ts";
import type { SlackSettings } from "./settings.ts";

const PATH = "/slack/events";
const MAX_BODY_BYTES = 1_000_000;

/** Listens through one of Bolt's receivers, and acknowledges each payload once `store` has resolved. */
export function listen(
  { runtime, fetch }: Services,
  { SLACK_APP_TOKEN: appToken, SLACK_SIGNING_SECRET: signingSecret = "", SLACK_API_URL: slackApiUrl }: SlackSettings,
  store: (body: unknown) => Promise<void>,
): Pick<ServedSurface, "route" | "start" | "stop"> {
  const logger = boltLogger(runtime);
  // This stands in for Bolt's App, which acknowledges an event before any listener has seen it.
  const app = {
    async processEvent({ body, ack }: ReceiverEvent): Promise<void> {
      await store(body);
      await ack();
    },
  } as App;

  if (appToken) {
    const receiver = new SocketModeReceiver({
      appToken,
      logger,
      installerOptions: { clientOptions: { slackApiUrl, fetch } },
    });
    receiver.init(app);
    return {
      async start() {
        await receiver.start().catch((error: Error) => {
          throw new SettingsError(
            `Socket Mode could not connect (${error?.message}). SLACK_APP_TOKEN must be an app-level token with connections:write.`,
          );
        });
      },
      stop: () => receiver.stop(),
    };
  }

  const receiver = new HTTPReceiver({ signingSecret, logger, endpoints: PATH, bodyLimit: MAX_BODY_BYTES });
  receiver.init(app);
  return {
    route(request, response) {
      if (request.method !== "POST" || request.url?.split("?")[0] !== PATH) return false;
      receiver.requestListener(request, response);
      return true;
    },
  };
}
