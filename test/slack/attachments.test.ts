import { expect, test } from "vitest";
import { readFiles } from "../../src/runtime/attachments.ts";
import { complete } from "../fakes/script.ts";
import { asking, startCord } from "./setup.ts";

const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
  "base64",
);
const file = (name: string, content: string | Uint8Array) => ({ name, mimetype: "application/octet-stream", content });

test("images and text reach the model, and the status names what did not", async () => {
  const { slack, general, member, said, claude } = await startCord(() => complete("Seen."));
  const wide = Buffer.from(PNG);
  wide.writeUInt32BE(9000, 16);
  const files = [
    file("screenshot.jpg", PNG),
    file("windows.log", Buffer.from("\ufeff<div> failed\r\nüber\r\n", "utf16le")),
    file("long.txt", "a".repeat(60_000)),
    file("huge.txt", "a".repeat(4_000_000)),
    file("core.bin", Buffer.from([1, 0, 2])),
    file("wide.png", wide),
  ];
  await member.mention(general, "What went wrong?", { files });
  const status = await said(general, "Done");
  const [request] = claude.requests;
  expect(JSON.stringify(request!.body)).toContain(`"media_type":"image/png","data":"${PNG.toString("base64")}"`);
  expect(request!.prompt).toContain("Attached file windows.log:\n    <div> failed\n    über");
  expect(slack.render(status).match(/⚠.*/g)).toMatchInlineSnapshot(`
    [
      "⚠ Read only the first 49980 characters of long.txt.",
      "⚠ Could not read huge.txt: it is over 3.75 MB.",
      "⚠ Could not read core.bin: it is neither text nor a PNG, JPEG, GIF or WebP image.",
      "⚠ Could not read wide.png: it is over 8000 pixels on a side.",
    ]
  `);
});

test("files attached to an answer reach the model", async () => {
  const { member, said, asked, claude } = await startCord(asking());
  const { question } = await asked();
  await member.reply(question, "2", { files: [file("swatch.png", PNG), file("notes.txt", "Matt, not gloss.")] });
  await said(question, "Chose Blue");
  expect(claude.requests[1]!.prompt).toContain("Matt, not gloss.");
  expect(claude.requests[1]!.prompt).toContain("[image]");
});

test("Slack's sign-in page is not taken for the file", async () => {
  const editManifest = (manifest: any) => manifest.oauth_config.scopes.bot.pop();
  const { slack, general, member, said, claude } = await startCord(() => complete("Seen."), {
    slack: { editManifest },
  });
  await member.mention(general, "Read this", { files: [file("notes.txt", "Hello")] });
  await said(general, /Done[\s\S]*Could not read notes.txt: a web page came in its place/);
  expect(claude.requests[0]!.prompt).not.toContain("Sign in");
  expect(slack.violations.splice(0)).toHaveLength(1);
});

test("a file that is not on Slack's host is not requested", async () => {
  const { slack, general, member, said, claude } = await startCord(() => complete("Seen."));
  const { origin } = slack.workspace;
  // The same fake under another name, so that a request would be recorded.
  slack.workspace.origin = origin.replace("127.0.0.1", "localhost");
  await member.mention(general, "Read this", { files: [file("notes.txt", "Hello there")] });
  await said(general, /Done[\s\S]*Could not read notes.txt: it is kept on a host/);
  expect(slack.calls.filter(({ method }) => method === "file")).toEqual([]);
  expect(claude.requests[0]!.prompt).not.toContain("Hello there");
});

test("each redirect's host is checked before it is followed", async () => {
  const { runtime } = await startCord(asking());
  const requested: string[] = [];
  const { text, notices } = await readFiles(
    runtime,
    ["near", "far", "loop"].map((name) => ({ name, url: `https://files.test/${name}` })),
    {
      signal: new AbortController().signal,
      headersFor: ({ host }) => (host === "files.test" ? {} : undefined),
      async fetch(url) {
        requested.push(String(url));
        const location = { "/near": "/here", "/far": "https://other.test/", "/loop": "/loop" }[(url as URL).pathname];
        return location ? new Response(null, { status: 302, headers: { location } }) : new Response("Found.");
      },
    },
  );
  expect(text).toContain("Found.");
  expect(notices).toEqual([expect.stringMatching(/far: .* host/), expect.stringMatching(/loop: .* too often/)]);
  expect(requested.join()).not.toContain("other.test");
});
