import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { ask, byNode, complete } from "../fakes/script.ts";
import { DATABASES, eventually, heldRuns, startRuntime } from "../postgres/support.ts";
import { PERSON, scratchFolder, startEngine } from "../support/engine.ts";

test("a second process on one SQLite file is refused until the first dies, then takes its turn over", async () => {
  const path = join(scratchFolder(), "cord.db");
  const program = `
    import { openRuntime } from "./src/database.ts";
    import { systemClock as clock } from "./src/runtime/clock.ts";
    const { runtime, release } = await openRuntime(process.argv[1], { lane: "server", clock, log: console });
    runtime.handle("turn", () => new Promise(() => console.log("running")));
    await runtime.open();
    await runtime.schedule({ kind: "turn", id: "tree/1" });
    process.stdin.resume().on("end", release);`;
  const first = spawn(process.execPath, ["--import", "tsx", "--input-type=module", "-e", program, path], { env: {} });
  onTestFinished(() => void first.kill("SIGKILL"));
  await once(first.stdout, "data");

  const { handler, ids } = heldRuns();
  await expect(startRuntime(path, { turn: handler })).rejects.toThrow("Another Cord server is using");
  first.kill("SIGKILL");
  await once(first, "exit");
  await startRuntime(path, { turn: handler });
  await eventually(() => expect(ids()).toEqual(["tree/1"]));
});

test("a full disk refuses new events, keeps the accepted ones and recovers", async () => {
  const runtime = await startRuntime(join(scratchFolder(), "cord.db"));
  const pragma = async (text: string) => (await sql.raw(`pragma ${text}`).execute(runtime.store.db)).rows;
  const handled: string[] = [];
  const room = heldRuns();
  runtime.attach({
    name: "test",
    async onEvent({ id }, signal) {
      if (id === "0") await room.handler(id, signal, 0);
      handled.push(id);
    },
  });
  const receive = (id: string) => runtime.receive("test", { id, stream: "issue", payload: "x".repeat(50_000) });
  await pragma("max_page_count = 100");

  const accepted: string[] = [];
  const fill = async () => {
    for (let at = 0; at < 100; at++) await receive(`${at}`).then(() => accepted.push(`${at}`));
  };
  await expect(fill()).rejects.toThrow("database or disk is full");
  expect(accepted.length).toBeGreaterThan(1);
  expect(await pragma("integrity_check")).toEqual([{ integrity_check: "ok" }]);

  await pragma("max_page_count = 100000");
  await receive("next");
  room.runs[0]!.end();
  await eventually(() => expect(handled).toEqual([...accepted, "next"]));
});

test.for(DATABASES)("a corrupt tree fails alone on $name", async ({ fresh }, context) => {
  const script = byNode({ root: [[ask({ name: "go", question: "Go?" }), complete("Asked.")], complete("Went.")] });
  const cord = await startEngine(script, { env: { DATABASE_URL: await fresh(context) } });
  const [broken, sound] = [await cord.start("Break."), await cord.start("Carry on.")];
  const [question] = await Promise.all([broken.question(), sound.question()]);
  await cord.engine.runtime.store.db.updateTable("nodes").set({ node: "{" }).where("tree_id", "=", broken.id).execute();
  await cord.restart();

  const { runtime } = cord.engine;
  const answers = [broken, sound].map(({ id }) =>
    runtime.submit(id, { type: "answer", by: PERSON, node: question.id, text: "Yes" }),
  );
  expect((await Promise.allSettled(answers)).map(({ status }) => status)).toEqual(["rejected", "fulfilled"]);
  expect((await sound.finished()).root.result).toBe("Went.");
  expect((await runtime.trees.list()).map(({ id }) => id)).toEqual([sound.id]);
});
