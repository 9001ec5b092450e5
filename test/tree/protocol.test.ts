import { describe, expect, test } from "vitest";
import { openQuestions } from "../../src/tree/view.ts";
import { ask, complete, fork, on, spawn, World } from "./world.ts";

const needs = (...blocked_by: string[]) => ({ blocked_by });

describe("planning", () => {
  test("one reply's children may name each other in any order and any case", () => {
    const world = new World();
    world.turn("root", spawn("b", needs("A")), spawn("a"), complete());
    expect(world.states()).toEqual({ root: "waiting", b: "pending", a: "active" });
    world.turn("a", complete("From a"));
    world.turn("b", complete("From b"));
    expect(world.told("b")).toContain("From a");
    world.turn("root", complete("The answer"));
    expect(world.node("root").result).toBe("The answer");
  });

  test.each([
    ["an unknown node", [spawn("x", needs("nobody"))], 'No node is named "nobody"'],
    ["itself", [spawn("x", needs("x"))], "blocked by itself"],
    ["its parent", [spawn("x", needs("a"))], "a waits for this child"],
    ["an ancestor", [spawn("x", needs("root"))], "root waits for this child"],
    ["a cancelled node", [spawn("x", needs("gone"))], "gone was cancelled"],
    ["a ring", [spawn("x", needs("y")), spawn("y", needs("x"))], "x → y"],
    ["a node that waits for its parent", [spawn("x", needs("b"))], "x → b → a"],
  ])("a dependency on %s is refused, and voids the whole reply", (_, children, reason) => {
    const world = new World();
    world.turn("root", spawn("a"), spawn("b", needs("a")), spawn("gone"), on("stop", "gone"), complete());
    const results = world.turn("a", spawn("fine"), ...children, complete());
    expect(results.map(({ text }) => text).join()).toContain(reason);
    expect(results.every(({ isError }) => isError)).toBe(true);
    expect(world.states()).toEqual({ root: "waiting", a: "active", b: "pending", gone: "cancelled" });
  });

  test("past the limits on nodes and depth, the agent is told to do the work itself", () => {
    const world = new World({ maxNodes: 3, maxDepth: 1 });
    expect(world.turn("root", spawn("a"), spawn("b"), spawn("c"))[2]?.text).toContain("Do this work yourself");
    world.turn("root", spawn("a"), complete());
    expect(world.turn("a", spawn("deeper"))[0]?.text).toContain("which is the limit");
  });

  test("a fork gets its finished siblings' results, and a spawn does not", () => {
    const world = new World();
    world.turn("root", spawn("early"), spawn("gate"), fork("f", needs("gate")), spawn("s", needs("gate")), complete());
    world.turn("early", complete("Early result"));
    world.turn("gate", complete());
    world.begin("f");
    world.begin("s");
    expect(world.told("f")).toContain("Early result");
    expect(world.told("s")).not.toContain("Early result");
  });

  test("a long result is cut with a pointer, and read_node pages through all of it", () => {
    const world = new World();
    world.turn("root", spawn("a"), complete());
    world.turn("a", complete(`${"x".repeat(20_000)}END`));
    const pages = world.turn("root", on("read_node", "a"), on("read_node", "a", { page: 2 }));
    expect(world.told("root")).toContain('read_node("a") has it all');
    expect(pages.map(({ text }) => text.includes("END"))).toEqual([false, true]);
  });

  test.each([
    [{ returns: "boolean" }, "maybe", true],
    [{ returns: "list" }, { a: 1 }, ["a"]],
    [{ schema: { type: "object", properties: { n: { type: "number" } }, required: ["n"] } }, { n: "1" }, { n: 1 }],
  ])("a result that is not %j goes back to the agent", (type, wrong, right) => {
    const world = new World();
    world.turn("root", spawn("a", type), complete());
    expect(world.turn("a", complete(wrong))[0]?.isError).toBe(true);
    world.turn("a", complete(right));
    expect(JSON.parse(world.node("a").result!)).toEqual(right);
  });

  test.each([{ returns: "list", schema: { type: "object" } }, { schema: { $ref: "#" } }])("%j is refused", (type) => {
    expect(new World().turn("root", spawn("a", type))[0]).toMatchObject({
      isError: true,
      text: expect.stringContaining("schema"),
    });
  });

  test("one reply's results share a limit", () => {
    const world = new World();
    world.turn("root", spawn("a"), complete());
    world.turn("a", complete("x".repeat(20_000)));
    const results = world.turn("root", ...Array.from({ length: 100 }, () => on("read_node", "a")));
    expect(results.map(({ text }) => text).join("").length).toBeLessThan(410_000);
    expect(results[99]?.text).toContain("Ask for less");
  });

  test("when asked to, a person approves each plan before it runs", () => {
    const world = new World({ approvePlan: true });
    world.turn("root", spawn("a"), complete());
    expect(world.node("plan").goal).toBe("Run this plan?\n\n- Do a");
    world.person("guide", "root", { text: "Hurry" });
    expect(world.turn("root", on("modify", "a", { goal: "Something else" }))[0]?.text).toContain("cannot be rewritten");
    world.turn("root", complete());
    world.person("answer", "plan", { text: "No, look at the logs first" });
    world.turn("root", spawn("logs"), complete());
    expect(world.told("root")).toContain("look at the logs first");
    world.person("answer", "plan-2", { text: "Looks good, go ahead" });
    expect(world.states()).toMatchObject({ a: "cancelled", logs: "active" });
  });
});

describe("failure", () => {
  test("a lost node cancels its dependents with the reason, and its finished children's results pass up", () => {
    const world = new World();
    world.turn("root", spawn("a"), spawn("b", needs("a")), complete());
    world.turn("a", spawn("done"), spawn("slow"), complete());
    world.turn("done", complete("Kept result"));
    world.send({ type: "fail", node: world.node("a").id, reason: "It broke." });
    expect(world.states()).toMatchObject({ root: "active", b: "cancelled", slow: "cancelled" });
    expect(world.node("b").reason).toBe("a failed: It broke.");
    world.begin("root");
    expect(world.told("root")).toContain("Kept result");
  });

  test("an agent is told to finish, and then fails", () => {
    const world = new World({ maxCalls: 4 });
    for (let call = 0; call < 4; call++) world.turn("root", { tool: "read_tree" });
    expect(world.told("root")).toContain("Finish now");
    world.begin("root");
    expect(world.node("root").reason).toBe("It did not finish within 4 model calls.");
  });
});

describe("authority", () => {
  test.each(["stop", "pause", "resume", "modify", "answer"])("%s on a sibling is refused with a hint", (tool) => {
    const world = new World();
    world.turn("root", spawn("a"), spawn("b"), complete());
    expect(world.turn("a", on(tool, "b", { goal: "x", answer: "x" }))[0]?.text).toContain('ask({target: "parent"})');
  });

  test("an agent cannot wait on a child that it left paused, or lift a person's pause", () => {
    const world = new World();
    world.turn("root", spawn("a"), spawn("b"), on("pause", "a"));
    expect(world.turn("root", complete())[0]?.text).toContain("You left a paused");
    world.person("pause", "b");
    expect(world.turn("root", on("resume", "b"))[0]?.text).toContain("only a person can resume");
    world.turn("root", on("resume", "a"), complete());
    expect(world.states()).toEqual({ root: "waiting", a: "active", b: "paused" });
  });

  test("a node that is modified mid-call is told, and its complete does not end it", () => {
    const world = new World();
    world.turn("root", spawn("a"));
    const call = world.begin("a");
    world.turn("root", on("modify", "a", { goal: "Something else" }), complete());
    world.reply(call);
    world.act("a", [complete("Old work")]);
    world.turn("a", complete("New work"));
    expect(world.told("a")).toContain("Something else");
    expect(world.node("a").result).toBe("New work");
  });
});

describe("questions", () => {
  const asksParent = () => {
    const world = new World();
    world.turn("root", spawn("a"), complete());
    world.turn("a", ask("which", { target: "parent" }), complete());
    return world;
  };

  test("a parent answers its child", () => {
    const world = asksParent();
    world.turn("root", on("answer", "which", { answer: "The first" }), complete());
    world.begin("a");
    expect(world.told("a")).toContain("Answer: The first");
  });

  test("a parent keeps the question while it has help, and it moves up to a person when it has none", () => {
    const world = asksParent();
    world.turn("root", spawn("help"), complete());
    expect(openQuestions(world.tree)).toEqual([]);
    world.turn("help", complete("No idea"));
    world.turn("root", complete());
    expect(openQuestions(world.tree).map(({ name }) => name)).toEqual(["which"]);
  });

  test("help that waits on the question itself is no help", () => {
    const world = asksParent();
    world.turn("root", spawn("help", needs("a")), complete());
    expect(openQuestions(world.tree)).toHaveLength(1);
  });

  test("the default is taken in time, and says so; an approval never defaults to yes", () => {
    const world = new World();
    const approval = { returns: "approval", timeout_minutes: 5 };
    expect(world.turn("root", ask("ok", { ...approval, default: "Yes!" }))[0]?.isError).toBe(true);
    world.turn(
      "root",
      ask("size", { default: "Small", timeout_minutes: 5 }),
      ask("ok", approval),
      spawn("a", needs("ok")),
      complete(),
    );
    world.now += 5 * 60_000;
    for (const name of ["size", "ok"]) world.send({ type: "timer", node: world.node(name).id });
    world.begin("root");
    expect(world.told("root")).toContain("Answer: Small\n(Nobody answered in time");
    expect(world.node("a").state).toBe("cancelled");
  });
});

describe("redoing", () => {
  test("a changed answer redoes exactly the nodes that saw the old one", () => {
    const world = new World();
    world.turn(
      "root",
      ask("q"),
      spawn("other"),
      spawn("used", needs("q")),
      spawn("next", needs("used")),
      fork("glanced", needs("other")),
      complete(),
    );
    world.person("answer", "q", { text: "Old" });
    for (const name of ["other", "used", "next", "glanced", "root"]) world.turn(name, complete());

    expect(world.person("answer", "q", { text: "New" })).toContain("already answered by maintainer");
    world.person("answer", "q", { text: "New", change: true });
    expect(world.states()).toEqual({
      root: "waiting",
      q: "complete",
      other: "complete",
      used: "active",
      next: "pending",
      glanced: "active",
    });
    for (const name of ["used", "next", "glanced", "root"]) world.turn(name, complete("Again"));
    expect(world.told("glanced")).not.toContain("Old");
    expect(world.told("root")).toContain("Answer: New");
    expect(world.node("root").endings).toMatchObject([{ outdated: true }, { text: "Again" }]);
  });

  test("a retry revives what was cancelled for the node, and the old attempt cannot write", () => {
    const world = new World();
    world.turn("root", spawn("a"), spawn("b", needs("a")), complete());
    const late = world.begin("a");
    world.person("stop", "a");
    world.turn("root", complete());
    world.person("retry", "a");
    world.reply(late);
    expect(world.states()).toEqual({ root: "waiting", a: "active", b: "pending" });
    expect(world.node("a").attempt).toMatchObject({ length: 0 });
    expect(world.node("a").costMicros).toBeGreaterThan(0);
  });

  test("a retry moves what used the node's children onto the node, and keeps the guidance they were given", () => {
    const world = new World();
    world.turn("root", spawn("x"));
    world.turn("x", spawn("part"), complete());
    world.person("guide", "part", { text: "Never touch production" });
    world.turn("part", complete());
    world.turn("root", spawn("user", needs("part")), complete());
    world.turn("user", complete());
    world.person("retry", "x");
    expect(world.states()).toEqual({ root: "waiting", x: "active", user: "pending" });
    world.turn("x", complete());
    expect(world.told("x")).toContain("Never touch production");
    expect(world.node("user").state).toBe("active");
  });

  test("a parent with work under way hears at once that an answer has changed", () => {
    const world = new World();
    world.turn("root", ask("database"), complete());
    world.person("answer", "database", { text: "MySQL" });
    world.turn("root", spawn("use-mysql"), complete());
    world.person("answer", "database", { text: "PostgreSQL", change: true });
    world.begin("root");
    expect(world.told("root")).toMatch(/replaces any earlier one.*PostgreSQL.*taken back/s);
  });

  test("a follow-up wakes a finished tree with its context", () => {
    const world = new World();
    world.turn("root", complete("First"));
    world.person("guide", "root", { text: "And for mobile?" });
    world.turn("root", complete("Second"));
    expect(world.told("root")).toMatch(/The goal.*And for mobile/s);
    expect(world.node("root").endings).toMatchObject([{ text: "First" }, { text: "Second" }]);
  });
});
