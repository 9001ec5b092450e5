import { once } from "node:events";
import { get } from "node:http";
import { decodeHTML } from "entities";
import { expect, test } from "vitest";
import { complete, EXAMPLE_GOAL, exampleTree, inOrder } from "../fakes/script.ts";
import { startEngine } from "../support/engine.ts";
import { startInspector } from "./support.ts";

const read = async (url: string) => decodeHTML(await (await fetch(url)).text());

test("a fork's page holds every text that the model was sent for it", async () => {
  const cord = await startEngine(exampleTree);
  const run = await cord.start(EXAMPLE_GOAL);
  await run.answer("1K-10K");
  await run.finished();
  const page = await read(`${await startInspector(cord.engine.runtime)}/trees/${run.id}/nodes/5`);

  const { body } = cord.claude.requests.find((request: any) => request.node === "analysis") as any;
  const blocks = [body.system, ...body.messages.map((message: any) => message.content)].flat();
  const texts = blocks.flatMap((block) => (typeof block === "string" ? block : (block.text ?? block.content ?? [])));
  expect(texts.length).toBeGreaterThan(8);
  for (const text of [...texts, ...body.tools.map((tool: any) => tool.name)]) expect(page).toContain(text);
});

test("an earlier attempt and an attached image can still be seen", async () => {
  const cord = await startEngine(inOrder(complete("First thought."), complete("Second thought.")));
  const png = Buffer.from(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
    "base64",
  );
  const blob = await cord.engine.runtime.blobs.put(png);
  const run = await cord.start("Think", { attachments: [{ mediaType: "image/png", blob }] });
  await run.finished();
  await run.send({ type: "retry" });
  await run.until((tree) => tree.root.result === "Second thought.");
  const url = await startInspector(cord.engine.runtime);

  expect(await read(`${url}/trees/${run.id}/nodes/1`)).not.toContain("First thought.");
  const first = await read(`${url}/trees/${run.id}/nodes/1?attempt=1`);
  expect(first).toContain("First thought.");
  const image = await fetch(new URL(/<img .*src="(.+?)"/.exec(first)![1]!, url));
  expect(Buffer.from(await image.arrayBuffer())).toEqual(png);
});

test("it only reads, answers only to this machine's names, and says what is missing", async () => {
  const cord = await startEngine(exampleTree);
  const url = await startInspector(cord.engine.runtime);
  const list = await fetch(url);
  expect(await list.text()).toContain("No trees yet.");
  expect(list.headers.get("content-security-policy")).toContain("default-src 'none'");
  expect((await fetch(url, { headers: { "if-none-match": list.headers.get("etag")! } })).status).toBe(304);
  expect((await fetch(url, { method: "POST" })).status).toBe(405);
  for (const path of ["/trees/none", "/trees/%zz", `/image/png/${"0".repeat(64)}`]) {
    expect((await fetch(url + path)).status).toBe(404);
  }
  const [foreign] = await once(get(url, { headers: { host: "localhost.example.com" } }), "response");
  expect(foreign.statusCode).toBe(403);
});
