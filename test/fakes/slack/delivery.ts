import { APP_ID, type Channel, type Json, TEAM_ID, type Workspace } from "./workspace.ts";

export interface Envelope {
  type: "events_api" | "slash_commands" | "interactive";
  payload: Json;
  /** 0 on the first try. */
  retryNum: number;
}

/** Resolves with the body of the app's acknowledgement, and rejects if there is none. */
export type Sender = (envelope: Envelope) => Promise<Json | undefined>;

export interface Ack {
  /** False if the app did not acknowledge, or was not told. */
  ok: boolean;
  body?: Json;
  error?: string;
}

export type DeliveryMode = "normal" | "hold" | "drop" | "thrice" | "retry-only";

const ACK_LIMIT_MS = 3000;
const GIVE_UP_MS = 10_000;
const RETRY_DELAYS_MS = [0, 60_000, 300_000];

/** Carries events, commands and clicks to the app, and retries events as Slack does. */
export function createDelivery(workspace: Workspace, send: Sender) {
  const { clock } = workspace;
  const slowAcks: Envelope[] = [];
  const held: Json[] = [];
  let mode: DeliveryMode = "normal";
  let collected: Promise<Ack>[] | undefined;

  function attempt(envelope: Envelope, onFailure?: () => void): Promise<Ack> {
    return new Promise((resolve) => {
      let slow = false;
      const cancelLimit = clock.after(ACK_LIMIT_MS, () => {
        slow = true;
        slowAcks.push(envelope);
        onFailure?.();
      });
      const cancelGiveUp = clock.after(GIVE_UP_MS, () => resolve({ ok: false, error: "no acknowledgement" }));
      const finish = (ack: Ack) => {
        cancelLimit();
        cancelGiveUp();
        if (!ack.ok && !slow) onFailure?.();
        resolve(ack);
        workspace.emit("change");
      };
      Promise.resolve(JSON.parse(JSON.stringify(envelope)))
        .then(send)
        .then(
          (body) => finish({ ok: true, body }),
          (error) => finish({ ok: false, error: String(error) }),
        );
    });
  }

  function sendEvent(payload: Json, retryNum: number): Promise<Ack> {
    return attempt({ type: "events_api", payload, retryNum }, () => {
      const delayMs = RETRY_DELAYS_MS[retryNum];
      if (delayMs !== undefined) clock.after(delayMs, () => sendEvent(payload, retryNum + 1));
    });
  }

  async function route(payload: Json): Promise<Ack> {
    if (mode === "hold") held.push(payload);
    if (mode === "hold" || mode === "drop") return { ok: false, error: `not delivered: ${mode}` };
    const retryNums = { normal: [0], thrice: [0, 1, 2], "retry-only": [1] }[mode];
    return worst(retryNums.map((retryNum) => sendEvent(payload, retryNum)));
  }

  workspace.on("event", (event: Json, channel: Channel) => {
    const ack = route({
      type: "event_callback",
      team_id: TEAM_ID,
      context_team_id: TEAM_ID,
      api_app_id: APP_ID,
      event,
      event_id: workspace.nextId("Ev"),
      event_time: Math.floor(clock.now() / 1000),
      authorizations: [{ team_id: TEAM_ID, user_id: workspace.bot.id, is_bot: true, is_enterprise_install: false }],
      is_ext_shared_channel: channel.shared,
    });
    collected?.push(ack);
  });

  return {
    slowAcks,
    attempt,

    /** Runs `act`, and waits for the acknowledgement of each event it causes. */
    async acknowledged<T>(act: () => T): Promise<Ack & { message: T }> {
      const acks: Promise<Ack>[] = [];
      collected = acks;
      const message = act();
      collected = undefined;
      return { ...(await worst(acks)), message };
    },

    setDelivery(next: DeliveryMode) {
      mode = next;
    },

    async release(order: "oldest first" | "newest first" = "oldest first") {
      mode = "normal";
      const payloads = held.splice(0);
      for (const payload of order === "oldest first" ? payloads : payloads.reverse()) await sendEvent(payload, 0);
    },
  };
}

async function worst(pending: Promise<Ack>[]): Promise<Ack> {
  const acks = await Promise.all(pending);
  return acks.find((ack) => !ack.ok) ?? acks[0] ?? { ok: false, error: "the app does not hear this" };
}
