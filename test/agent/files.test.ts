import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { create } from "tar";
import { expect, test } from "vitest";
import { ask, byNode, call, complete, fork, refuse, type Script, spawn } from "../fakes/script.ts";
import { scratchFolder, startEngine } from "../support/engine.ts";

const task = (name: string, ...blocked_by: string[]) => ({ name, goal: `Do ${name}`, prompt: "", blocked_by });
const write = (path: string, content: string) => call("write_file", { path, content });
const edit = (path: string, old_text: string, new_text: string) => call("edit_file", { path, old_text, new_text });
const echo: Script = ({ input }) => complete(input);
const done = complete("Done");

async function runInRepository(script: Script, setup = {}) {
  const folder = scratchFolder();
  for (const [path, content] of Object.entries({
    "top/config.txt": "port = 80\n",
    "top/src/api.ts": "export const route = 1;\n",
  })) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  let fetches = 0;
  const archive = async () => {
    fetches++;
    return create({ cwd: folder }, ["top"]);
  };
  const cord = await startEngine(script, { surfaces: [{ name: "test", archive }] });
  const repository = { surface: "test", name: "acme/api", commit: "c1", private: false };
  const run = await cord.start("Goal", { repository, setup });
  const changes = async () => {
    const tree = await run.finished();
    const changed = await cord.engine.workspaceOf(tree).changes(tree.root.endings?.at(-1)?.head);
    return Object.fromEntries(changed.map((change) => [change.path, change.deleted ? null : String(change.bytes)]));
  };
  return { ...run, cord, changes, fetches: () => fetches };
}

test("the repository is fetched once, on first use, and agents cannot leave it", async () => {
  const reads = [
    call("list_files"),
    call("search_files", { pattern: "route" }),
    call("read_file", { path: "config.txt" }),
    call("read_file", { path: "../../cord.db" }),
  ];
  const run = await runInRepository(byNode({ root: [ask({ question: "Go?" }), complete("Wait"), reads, echo] }), {
    instructions: "Use tabs.",
  });
  await run.until(({ root }) => root.state === "waiting");
  expect(run.fetches()).toBe(0);
  await run.answer("Yes");
  expect((await run.finished()).root.result).toMatch(/src\/api.ts.*export const route.*port = 80.*(outside|leaves)/s);
  expect(run.fetches()).toBe(1);
  expect(run.cord.claude.requests[0]?.prompt).toContain("Use tabs.");
});

test("with code changes off, no tool can write", async () => {
  const run = await runInRepository(byNode({ root: [write("a", "a"), echo] }), { changeCode: false });
  expect((await run.finished()).root.result).toContain("no tool named write_file");
});

test("changes flow from parent and dependencies, and parallel nodes do not see each other's", async () => {
  const list = [call("list_files"), echo];
  const plan = [
    write("parent", "p"),
    spawn(task("a")),
    spawn(task("b", "a")),
    spawn(task("apart", "q")),
    fork(task("f", "q")),
    ask({ name: "q", question: "Go?", blocked_by: ["b"] }),
    done,
  ];
  const run = await runInRepository(
    byNode({ root: [plan, done], a: [[write("from-a", "a"), done]], b: list, apart: list, f: list }),
  );
  await run.answer("Yes");
  expect(await run.changes()).toEqual({ parent: "p", "from-a": "a" });
  const saw = async (name: string) => (await run.tree()).named(name)?.result?.match(/^(from-a|parent)/gm);
  expect([await saw("b"), await saw("apart"), await saw("f")]).toEqual([
    ["from-a", "parent"],
    ["parent"],
    ["from-a", "parent"],
  ]);
});

test("a conflict goes to the agent that inherits it, which cannot complete until it is resolved", async () => {
  const run = await runInRepository(
    byNode({
      root: [[spawn(task("a")), spawn(task("b")), done], done, [write("config.txt", "port = 82\n"), done]],
      a: [[edit("config.txt", "80", "81"), done]],
      b: [[edit("config.txt", "80", "82"), done]],
    }),
  );
  expect(await run.changes()).toEqual({ "config.txt": "port = 82\n" });
  expect(run.cord.claude.requests.at(-1)?.prompt).toMatch(
    /Resolve these merge conflicts.*config.txt.*Conflict markers remain/s,
  );
});

test("a failed node's own changes are dropped, and its finished children's are kept", async () => {
  const run = await runInRepository(
    byNode({
      root: [[spawn(task("a")), done], done],
      a: [[write("dropped", "a"), spawn(task("child")), done], refuse("cyber")],
      child: [[write("kept", "c"), done]],
    }),
  );
  expect(await run.changes()).toEqual({ kept: "c" });
});

test("a node that is redone has its earlier changes undone", async () => {
  const worker: Script = ({ input }) => [write(input.includes("Answer: old") ? "old" : "new", "x"), done];
  const run = await runInRepository(
    byNode({ root: [[ask({ name: "q", question: "Which?" }), spawn(task("a", "q")), done], done], a: worker }),
  );
  await run.answer("old");
  expect(await run.changes()).toEqual({ old: "x" });
  await run.send({ type: "answer", node: "q", text: "new", change: true });
  expect(await run.changes()).toEqual({ new: "x" });
});

test("retrying a node keeps what its children had taken from outside it", async () => {
  const run = await runInRepository(
    byNode({
      root: [[spawn(task("a")), spawn(task("m")), done], done],
      a: [[write("from-a", "a"), done]],
      m: [[spawn(task("child", "a")), done], done],
      child: [[write("from-child", "c"), done]],
    }),
  );
  await run.finished();
  await run.send({ type: "retry", node: "m" });
  expect(await run.changes()).toEqual({ "from-a": "a", "from-child": "c" });
});

test("a chain of changes is undone newest first, in a later fork too", async () => {
  const file = ({ prompt }: any) => (prompt.includes("Answer: new") ? "new" : "old");
  const run = await runInRepository(
    byNode({
      root: [
        [ask({ name: "q", question: "Which?" }), spawn(task("a", "q")), spawn(task("b", "a", "q")), done],
        [fork(task("f")), done],
        done,
      ],
      a: (turn) => [write(file(turn), "one"), done],
      b: (turn) => [edit(file(turn), "one", "two"), done],
      f: [call("list_files"), echo],
    }),
  );
  await run.answer("old");
  await run.finished();
  await run.send({ type: "answer", node: "q", text: "new", change: true });
  expect(await run.changes()).toEqual({ new: "two" });
  expect((await run.tree()).named("f")?.result).not.toContain("old");
});

test("a failed node's changes stay dropped when later work builds on its children", async () => {
  const run = await runInRepository(
    byNode({
      root: [[spawn(task("x")), done], [spawn(task("later", "b")), done], done],
      x: [[write("dropped", "x"), spawn(task("b", "a")), spawn(task("a")), done], refuse("cyber")],
      a: [[edit("config.txt", "80", "81"), done]],
      b: [[edit("config.txt", "81", "82"), done]],
      later: [[write("from-later", "l"), done]],
    }),
  );
  expect(await run.changes()).toEqual({ "config.txt": "port = 82\n", "from-later": "l" });
});
