import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { fromWebhook } from "../../src/github/events.ts";
import { startCord } from "../support/server.ts";
import { done } from "./scripts.ts";

test("GitHub's example payloads are all understood", () => {
  const kinds = new Set();
  for (const { name, examples } of createRequire(import.meta.url)("@octokit/webhooks-examples")) {
    for (const payload of examples) kinds.add(fromWebhook(name, { installation: { id: 1 }, ...payload })?.kind);
  }
  expect([...kinds]).toEqual(expect.arrayContaining(["labeled", "comment", "gesture", "issue-gone", "access-lost"]));
});

test("a webhook that cannot be saved is not acknowledged", async () => {
  const cord = await startCord(done);
  cord.runtime.receive = () => Promise.reject(new Error("The disk is full."));
  await cord.open();
  expect(cord.github.webhooks.deliveries.map(({ statuses }) => statuses)).toEqual([[500], [500]]);
});

test("a webhook can be delivered without a socket", async () => {
  const cord = await startCord(done);
  await cord.idle();
  cord.github.webhooks.hold();
  const issue = await cord.open();
  const { id, event: name, payload } = cord.github.webhooks.held[0]!;
  await (cord.runtime.surfaces.get("github") as any).receive({ id, name, payload });
  await cord.said(issue, "All done.");
});

test("webhooks come through WEBHOOK_PROXY_URL, if they are signed", async () => {
  const relay = createServer().listen(0, "127.0.0.1");
  await once(relay, "listening");
  onTestFinished(() => void relay.close());
  const connected = once(relay, "request");
  const env = { WEBHOOK_PROXY_URL: `http://127.0.0.1:${(relay.address() as AddressInfo).port}/channel` };
  const cord = await startCord(done, { env });
  const [, stream] = await connected;
  stream.writeHead(200, { "content-type": "text/event-stream" });
  await cord.idle();
  cord.github.webhooks.sender = async ({ headers, body }) => {
    const forged = body.includes("Forged") && { "x-hub-signature-256": "sha256=00" };
    stream.write(`data: ${JSON.stringify({ ...headers, ...forged, body: JSON.parse(body), query: {} })}\n\n`);
    return 200;
  };
  const forged = await cord.open("Forged");
  await cord.said(await cord.open(), "All done.");
  expect(forged.comments).toEqual([]);
});
