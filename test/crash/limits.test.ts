import { once } from "node:events";
import { truncateSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { Header } from "tar";
import { expect, test } from "vitest";
import { byNode, call, complete } from "../fakes/script.ts";
import { startSlack } from "../fakes/slack/slack.ts";
import { runCord } from "../support/process.ts";
import { startFakes } from "./support.ts";

const MB = 2 ** 20;
const CAPPED = { NODE_OPTIONS: "--max-old-space-size=128" };

const readsBig = byNode({ root: [call("read_file", { path: "big" }), ({ input }) => complete(input)] });

/** Offers a body without end, and resolves with how much was taken before the refusal. */
async function offerEndless(url: string, headers = {}) {
  let sentBytes = 0;
  const chunk = Buffer.alloc(MB, " ");
  function* endless() {
    for (; sentBytes < 1024 * MB; sentBytes += MB) yield chunk;
  }
  const outgoing = request(url, { method: "POST", headers: { "content-type": "application/json", ...headers } });
  Readable.from(endless(), { objectMode: false }).pipe(outgoing);
  // The server may hang up before its 413 has been read.
  const [response] = await once(outgoing, "response").catch(() => []);
  outgoing.on("error", () => {}).destroy();
  expect(response?.statusCode ?? 413).toBe(413);
  return sentBytes;
}

test("a server with a 128 MB heap refuses a huge payload, repository and file, and carries on", async ({
  onTestFinished,
}) => {
  const cord = await startFakes(readsBig, { repo: { files: { big: Buffer.alloc(11 * MB, "x") } } });
  const slack = await startSlack({ transport: "http" });
  onTestFinished(() => slack.close());
  const { webhookUrl } = await cord.serve({ ...CAPPED, ...slack.env });

  const signed = { "x-slack-request-timestamp": `${Math.floor(Date.now() / 1000)}`, "x-slack-signature": "v0=0" };
  expect(await offerEndless(webhookUrl)).toBeLessThan(64 * MB);
  expect(await offerEndless(new URL("/slack/events", webhookUrl).href, signed)).toBeLessThan(64 * MB);

  const huge = cord.github.addRepo("acme/huge");
  const header = new Header({ path: "top/big", type: "File", size: 2048 * MB });
  header.encode();
  huge.git.tarball = () => Buffer.concat([gzipSync(header.block!), ...Array(2048).fill(gzipSync(Buffer.alloc(MB)))]);
  const issue = await huge.as("maintainer").openIssue({ title: "Read it", labels: ["cord"] });
  await cord.said(issue, "over the limit of 1024 MB");

  await cord.said(await cord.open("Read it"), "Files over 10 MB");
});

test("with the same heap, a huge goal is refused before any model call", async () => {
  const { folder, env, claude } = await startFakes(readsBig);
  const run = () => runCord(["run", "plan.md"], { cwd: folder, env: { ...env, ...CAPPED } });
  const plan = join(folder, "plan.md");

  writeFileSync(plan, "x".repeat(100_001));
  expect((await run()).stderr).toContain("the limit is 100000");
  truncateSync(plan, 4096 * MB);
  expect((await run()).stderr).toContain("over the limit of 400 kB");
  expect(claude.requests).toEqual([]);
});
