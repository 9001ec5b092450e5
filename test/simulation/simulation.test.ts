// The simulation hooks into SQLite and watches the event loop, so it runs in a process of its own.
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const MAIN = fileURLToPath(new URL("main.ts", import.meta.url));

const simulate = (seeds: string) =>
  new Promise<string>((resolve) =>
    execFile(
      process.execPath,
      ["--import", "tsx", MAIN, seeds],
      { env: { PATH: process.env.PATH } },
      (_, out, errors) => resolve(out + errors),
    ),
  );

test("the promise holds for 300 seeds", { timeout: 300_000 }, async () => {
  expect(await simulate("1-300")).toContain("300 seeds passed and 0 failed");
});

test("a seed always gives the same run", async () => {
  const [first, second] = await Promise.all([simulate("200"), simulate("200")]);
  expect(first).toContain("is called by root");
  expect(second).toBe(first);
});
