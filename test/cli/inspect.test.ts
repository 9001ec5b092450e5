import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { complete, EXAMPLE_GOAL, exampleTree } from "../fakes/script.ts";
import { testDatabaseUrl } from "../support/database.ts";
import { scratchFolder, startEngine } from "../support/engine.ts";
import { runCord, startCord } from "../support/process.ts";

async function beside(script: any) {
  const cwd = scratchFolder();
  const env = { DATABASE_URL: await testDatabaseUrl(cwd) };
  return { cord: await startEngine(script, { env }), where: { cwd, env } };
}

test("list and show read a running server's trees, with no model key", async () => {
  const { cord, where } = await beside(() => complete("Use \u001b[31mred\u001b[0m."));
  const older = await cord.start("Pick a \u001b[2Jcolour");
  await older.finished();
  const newer = await cord.start("Pick another");
  await newer.finished();

  expect((await runCord(["list"], where)).stdout).toMatch(
    new RegExp(`^${newer.id}  complete .* Pick another\n${older.id}  complete .* Pick a colour\n$`),
  );
  expect(JSON.parse((await runCord(["list", "--json"], where)).stdout)).toMatchObject([
    { id: newer.id, state: "complete", title: "Pick another" },
    { id: older.id },
  ]);
  expect((await runCord(["show", older.id.slice(0, 8).toUpperCase()], where)).stdout).toMatch(
    /#1 \[complete\] GOAL Pick a colour[\s\S]*\n\nUse red\.\n$/,
  );
  expect(JSON.parse((await runCord(["show", "--json"], where)).stdout)).toMatchObject({ id: newer.id });
  expect(await runCord(["show", "zz"], where)).toMatchObject({
    code: 2,
    stderr: "No tree's id begins with zz. cord list shows them all.\n",
  });
});

test("cord ui follows a tree that another process runs", async () => {
  const { cord, where } = await beside(exampleTree);
  const run = await cord.start(EXAMPLE_GOAL);
  await run.question();
  const ui = await startCord(["ui"], where);
  const [url, port] = await ui.until(/http:\/\/127\.0\.0\.1:(\d+)\/ui/);
  const page = async () => (await fetch(`${url}/trees/${run.id}`)).text();

  expect(await page()).toContain("waiting for maintainer");
  await run.answer("1K-10K");
  await run.finished();
  expect(await page()).toContain("At 1K-10K concurrent users");
  expect((await runCord(["ui", "--port", port!], where)).stderr).toContain("Choose another --port.");
  ui.child.kill("SIGINT");
  expect((await ui.exited).code).toBe(0);
});

test("no command makes a database where there is none", async () => {
  const cwd = scratchFolder();
  for (const args of [["list"], ["show"], ["ui"], ["backup", "copy.db"], ["prune", "--yes"]]) {
    expect(await runCord(args, { cwd })).toMatchObject({ code: 2, stderr: expect.stringContaining("no database at") });
  }
  expect(readdirSync(cwd)).toEqual([]);
});
