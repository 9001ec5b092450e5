// Signs and sends webhooks, in whatever order a test likes. Like GitHub, it never resends one by itself.
import { createHmac } from "node:crypto";
import { APP, type World } from "./world.ts";

/** Resolves to the receiver's HTTP status. */
export type Sender = (request: { headers: Record<string, string>; body: string }) => Promise<number>;
export type Fate = "send" | "hold" | "drop" | "duplicate";
export type Delivery = {
  id: string;
  event: string;
  /** Such as `issues.labeled`. */
  name: string;
  payload: any;
  /** One for each time it was sent. Zero means that nobody answered. */
  statuses: number[];
};

export class Webhooks {
  deliveries: Delivery[] = [];
  held: Delivery[] = [];
  sender: Sender | undefined;
  /** Decides what becomes of each new delivery. */
  fate: (delivery: Delivery) => Fate = () => "send";
  #inFlight = new Set<Promise<unknown>>();
  #world: World;
  #changed: () => void;

  constructor(world: World, changed: () => void) {
    this.#world = world;
    this.#changed = changed;
  }

  /** Each of these lasts until `resume`, and takes an optional name such as `issues` or `issues.labeled`. */
  hold = (name?: string) => this.#divert("hold", name);
  drop = (name?: string) => this.#divert("drop", name);
  duplicate = (name?: string) => this.#divert("duplicate", name);

  #divert(fate: Fate, name?: string) {
    const otherwise = this.fate;
    this.fate = (delivery) => ([undefined, delivery.event, delivery.name].includes(name) ? fate : otherwise(delivery));
  }

  /** Goes back to normal, and sends what was held, in the order that `reorder` returns. */
  async resume(reorder = (held: Delivery[]) => held) {
    this.fate = () => "send";
    await this.#track(this.#sendInTurn(reorder(this.held.splice(0))));
  }

  /** Sends a delivery, under the same id however often it is sent. */
  async redeliver(delivery: Delivery) {
    const body = JSON.stringify(delivery.payload);
    const headers = {
      "content-type": "application/json",
      "user-agent": "GitHub-Hookshot/fake",
      "x-github-event": delivery.event,
      "x-github-delivery": delivery.id,
      "x-hub-signature-256": `sha256=${createHmac("sha256", APP.secret).update(body).digest("hex")}`,
    };
    const status = (await this.sender?.({ headers, body }).catch(() => 0)) ?? 0;
    delivery.statuses.push(status);
    this.#changed();
    return status;
  }

  /** Resolves when nothing is in flight. */
  async settled() {
    while (this.#inFlight.size) await Promise.all(this.#inFlight);
  }

  /** Sends what the last action caused. */
  async flush(together = false) {
    const due = this.#world.outbox.splice(0).flatMap(({ event, payload }) => {
      const id = `00000000-0000-4000-8000-${String(this.deliveries.length + 1).padStart(12, "0")}`;
      const delivery = {
        id,
        event,
        name: payload.action ? `${event}.${payload.action}` : event,
        payload,
        statuses: [],
      };
      this.deliveries.push(delivery);
      const fate = this.fate(delivery);
      if (fate === "hold") this.held.push(delivery);
      return { send: [delivery], duplicate: [delivery, delivery], hold: [], drop: [] }[fate];
    });
    await this.#track(together ? Promise.all(due.map((delivery) => this.redeliver(delivery))) : this.#sendInTurn(due));
  }

  async #sendInTurn(deliveries: Delivery[]) {
    for (const delivery of deliveries) await this.redeliver(delivery);
  }

  async #track(sending: Promise<unknown>) {
    this.#inFlight.add(sending);
    await sending;
    this.#inFlight.delete(sending);
  }
}
