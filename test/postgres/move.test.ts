import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { move } from "../../src/cli/move.ts";
import { openStore } from "../../src/database.ts";
import { EXAMPLE_GOAL, exampleTree } from "../fakes/script.ts";
import { query } from "../support/database.ts";
import { scratchFolder, startEngine } from "../support/engine.ts";
import { eventually, heldRuns, postgresUrl, startRuntime } from "./support.ts";

vi.spyOn(console, "log").mockImplementation(() => {});

test("a tree that waits for an answer on SQLite finishes on PostgreSQL", async (context) => {
  const url = await postgresUrl(context);
  const env = { DATABASE_URL: join(scratchFolder(), "cord.db") };
  const cord = await startEngine(exampleTree, { env });
  const run = await cord.start(EXAMPLE_GOAL);
  await run.until((tree) => tree.named("research")?.result && tree.named("users")?.state === "waiting");
  const hash = await cord.engine.runtime.blobs.put(Buffer.from([0, 255]));
  await Promise.all(Array.from({ length: 250 }, (_, at) => cord.engine.runtime.records.set("many", `\0${at}`, at)));
  await expect(move(url, env)).rejects.toThrow("Stop it first.");

  await cord.restart({ DATABASE_URL: ":memory:" });
  await move(url, env);
  await expect(move(url, env)).rejects.toThrow("already holds Cord's data");
  await cord.restart({ DATABASE_URL: url });
  await run.answer("1K-10K");
  expect((await run.finished()).root.result).toContain("At 1K-10K concurrent users");
  expect(cord.claude.requests).toHaveLength(6);
  expect(await cord.engine.runtime.blobs.get(hash)).toEqual(Buffer.from([0, 255]));
  const records = await cord.engine.runtime.records.all("many");
  expect([records.size, records.get("\x00249")]).toEqual([250, 249]);
});

test("a move that fails leaves nothing behind, and the next brings the unfinished jobs", async (context) => {
  const url = await postgresUrl(context);
  const env = { DATABASE_URL: join(scratchFolder(), "cord.db") };
  const source = await startRuntime(env.DATABASE_URL, { work: heldRuns().handler });
  await source.records.set("scope", "key", 1, { jobs: [{ kind: "work", id: "a" }] });
  await source.shut();
  await (await openStore(url)).db.destroy();
  await query(url, "alter table jobs add constraint no_room check (false)");
  await expect(move(url, env)).rejects.toThrow("The copy to PostgreSQL failed");
  expect(await query(url, "select * from records")).toEqual([]);

  await query(url, "alter table jobs drop constraint no_room");
  await move(url, env);
  const { handler, ids } = heldRuns();
  await startRuntime(url, { work: handler });
  await eventually(() => expect(ids()).toEqual(["a"]));
});

test("move says which of its two databases is wrong", async () => {
  const url = "postgres://127.0.0.1/unused";
  await expect(move("cord.db", {})).rejects.toThrow("Give the URL of an empty PostgreSQL database");
  await expect(move(url, { DATABASE_URL: url })).rejects.toThrow("must name the SQLite file");
  await expect(move(url, { DATABASE_URL: join(scratchFolder(), "typo.db") })).rejects.toThrow("There is no database");
});
