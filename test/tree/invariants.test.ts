import assert from "node:assert/strict";
import fc from "fast-check";
import { expect, test } from "vitest";
import type { Action } from "../../src/tree/commands.ts";
import { describeTree } from "../../src/tree/context.ts";
import { spansOf, turnOf } from "../../src/tree/conversation.ts";
import { dueAt } from "../../src/tree/lifecycle.ts";
import { isDeclined } from "../../src/tree/results.ts";
import { dependenciesOf, isCordsOwn, isFinished } from "../../src/tree/tree.ts";
import type { Node } from "../../src/tree/types.ts";
import { openQuestions, waitingFor } from "../../src/tree/view.ts";
import { ask, by, complete, fork, on, spawn, World } from "./world.ts";

const RUNS = Number(process.env.CORD_TEST_RUNS ?? 3_000);

/** Agents and people who do anything at all, allowed or not. */
class Chaos {
  world: World;
  inFlight: ReturnType<World["begin"]>[] = [];
  private names = 0;

  constructor(private seed: number) {
    this.world = new World({
      budgetMicros: this.pick([0.1e6, 0.5e6, 1e6, 5e6, 50e6]),
      daily: this.chance(0.3) ? [{ scope: "scope", micros: this.pick([0.3e6, 2e6]) }] : [],
      maxNodes: this.pick([6, 20, 50]),
      maxDepth: this.pick([2, 5]),
      maxCalls: this.pick([6, 60]),
      approvePlan: this.chance(0.1),
    });
  }

  random() {
    this.seed = (Math.imul(this.seed, 1_664_525) + 1_013_904_223) >>> 0;
    return this.seed / 2 ** 32;
  }
  chance = (odds: number) => this.random() < odds;
  pick = <Item>(items: Item[]) => items[Math.floor(this.random() * items.length)]!;
  some = (test: (node: Node) => unknown): Node | undefined => this.pick(this.world.tree.nodes().filter(test));
  anyName = () => (this.chance(0.03) ? "nobody" : this.pick(this.world.tree.nodes()).name);

  actions(agent: Node): Action[] {
    const names = Array.from(
      { length: this.pick(agent.attempt!.length < 3 ? [0, 0, 1, 2, 3, 4] : [0, 0, 0, 1]) },
      () => `n${++this.names}`,
    );
    const children = names.map((name, at) => {
      const other = () =>
        this.chance(0.6) && at > 0 ? this.pick(names.slice(0, at + Number(this.chance(0.1)) * 3)) : this.anyName();
      const blocked_by = this.chance(0.35) ? [other()] : [];
      const question = this.pick([
        {},
        { target: "parent" },
        { target: "parent" },
        { returns: "approval" },
        { default: "d", timeout_minutes: 5 },
      ]);
      return this.pick([
        spawn(name, { blocked_by }),
        spawn(name, { blocked_by }),
        fork(name, { blocked_by }),
        ask(name, { blocked_by, ...question }),
      ]);
    });
    const target = this.chance(0.7)
      ? this.some((node) => this.world.tree.isBelow(node.id, agent.id))?.name
      : this.anyName();
    const tool = this.pick([
      "stop",
      "pause",
      "pause",
      "resume",
      "modify",
      "answer",
      "answer",
      "read_node",
      "read_tree",
    ]);
    const control = target && this.chance(0.25) ? [on(tool, target, { goal: "Changed", answer: "From above" })] : [];
    return [...children, ...control, ...(this.chance(0.75) ? [complete(`<${agent.name}>`)] : [])];
  }

  step() {
    const { world } = this;
    const roll = this.random();
    if (roll < 0.3) {
      const node = this.some((node) => node.state === "active" && !node.attempt?.replyId && !node.calls.length);
      const begun = node && world.begin(node.id);
      if (begun?.call) this.inFlight.push(begun);
    } else if (roll < 0.58) {
      const [begun] = this.inFlight.splice(Math.floor(this.random() * this.inFlight.length), 1);
      const kind = this.pick(["fatal", "overflow", "truncated", "broken", "busy", "account"] as const);
      const problem = this.chance(0.8) ? { kind, message: kind, retryAfterMs: this.pick([0, 1_000]) } : undefined;
      if (begun && this.chance(0.12)) world.send({ type: "ended", ...begun, callId: begun.call!.id, problem });
      else if (begun) world.reply(begun, this.pick([0.01, 0.05, 0.3, 1]), this.pick([1_500, 1_500, 1_500, 150_000]));
    } else if (roll < 0.86) {
      const node = this.some((node) => node.attempt?.replyId);
      if (node && this.chance(0.04))
        world.send({ type: "seek-approval", ...turnOf(node), subject: this.pick(["a", "b"]), question: "May I?" });
      else if (node) world.act(node.id, this.actions(node), this.pick([`<${node.name}>`, ""]));
    } else if (roll < 0.92) {
      const node = this.some((node) => node.question);
      const text = this.pick(["yes", "no", "other", ...(node?.question?.options ?? [])]);
      if (node) world.person("answer", node.name, { text, change: true });
    } else if (roll < 0.98) {
      const type = this.pick(["stop", "resume", "pause", "resume", "resume", "retry", "retry", "guide", "budget"]);
      world.person(type, this.pick(world.tree.nodes()).name, {
        text: "Mind this",
        micros: this.pick([1, 1e6, 9e6, 99e6]),
      });
    } else {
      this.passTime(this.pick([2_000, 600_000, 86_400_000]));
    }
  }

  passTime(ms: number) {
    this.world.now += ms;
    for (const node of this.world.tree.nodes()) if (dueAt(node)) this.world.send({ type: "timer", node: node.id });
  }

  /** Everyone does only what the tree shows that it waits for. It must then finish. */
  cooperate() {
    const { world } = this;
    for (const begun of this.inFlight.splice(0)) world.reply(begun);
    for (let steps = 0; !isFinished(world.tree.root); steps++) {
      assert(steps < 2_000, "it goes round in circles");
      const agent = this.some((node) => node.state === "active");
      const [question] = openQuestions(world.tree);
      const paused = this.some((node) => node.pausedBy === "person");
      if (agent?.attempt?.replyId) {
        const left = this.some((node) => node.pausedBy === agent.id);
        world.act(agent.id, [left ? on("resume", left.name) : complete(`<${agent.name}>`)]);
      } else if (agent) {
        const begun = world.begin(agent.id);
        if (begun.call) world.reply(begun);
      } else if (question)
        assert.equal(
          world.person("answer", question.name, {
            text: this.pick([...question.question!.options, ...(isCordsOwn(question) ? [] : ["yes"])]),
          }),
          undefined,
        );
      else if (paused) world.send({ type: "resume", node: paused.id });
      else if (this.some(dueAt)) this.passTime(86_400_000);
      else assert.fail("it is stuck");
    }
  }
}

function watch(world: World, seen: Set<string>) {
  world.observe = (command, { changes }) => {
    const before = world.tree;
    const latest = (id: number) => changes.nodes.find((node) => node.id === id) ?? before.node(id);
    for (const node of changes.nodes) {
      const old = before.find(node.id);
      seen.add(node.superseded ? "superseded" : (node.question?.subject ?? node.state));
      if (node.attempts > (old?.attempts ?? 0)) {
        for (const id of node.blockedBy)
          assert(latest(id).state === "complete" && !isDeclined(latest(id)), `${node.name} started early`);
      }
      if (command.type === "act" && old && node.id !== command.node && !before.isBelow(node.id, command.node)) {
        assert.equal(node.goal, old.goal, "an agent modified an outsider");
        assert(node.state === "cancelled" || node.pausedBy === old.pausedBy, "an agent paused or resumed an outsider");
        assert(
          node.state === old.state ||
            node.state !== "cancelled" ||
            node.cancelledFor ||
            node.reason === "No longer needed.",
          "an agent stopped an outsider",
        );
        assert.equal(node.result, old.result, "an agent completed an outsider");
      }
      if (command.type === "act" && old?.pausedBy === "person")
        assert(isFinished(node) || node.pausedBy === "person", "an agent lifted a person's pause");
    }
    for (const { node: id, entry } of changes.entries) {
      const node = latest(id);
      if (entry.kind !== "input" || node.kind !== "spawn") continue;
      assert.deepEqual(node.attempt?.inherited, []);
      for (const sibling of before.children(node.parent!)) {
        if (sibling.id !== id && !dependenciesOf(node).includes(sibling.id))
          assert(!entry.text.includes(`<${sibling.name}>`), `a spawn saw ${sibling.name}: ${entry.text}`);
      }
    }
  };
}

function check(world: World) {
  const { tree } = world;
  const { spentMicros, reservedMicros, budgetMicros, nodeCount } = tree.header;
  const all = tree.history();
  assert(spentMicros + reservedMicros <= budgetMicros, "over budget");
  assert.equal(
    spentMicros,
    all.reduce((sum, node) => sum + node.costMicros, 0),
  );
  assert.equal(
    reservedMicros,
    all.flatMap((node) => node.calls).reduce((sum, call) => sum + call.reservedMicros, 0),
  );
  for (const day of world.days.values())
    assert(day.spentMicros + day.reservedMicros <= (tree.setup.daily[0]?.micros ?? Infinity), "over the day's budget");
  assert.equal(nodeCount, tree.nodes().filter((node) => !isCordsOwn(node)).length);
  assert(nodeCount <= tree.setup.maxNodes, "too many nodes");

  for (const node of all) {
    if (node.superseded || (node.parent && isFinished(tree.node(node.parent))))
      assert(isFinished(node), `${node.name} outlives its parent`);
    if (!isFinished(node) && node.state !== "active")
      assert(
        waitingFor(tree, node, ({ name }) => name),
        `${node.name} waits for nothing`,
      );
    if (!node.superseded && ![node, ...tree.ancestors(node.id)].some(({ state }) => state === "cancelled")) {
      for (const seen of node.attempt?.saw ?? [])
        assert(isFinished(tree.node(seen)), `${node.name} rests on a result that was taken back`);
    }
    if (node.calls.length > 0 && node.state === "active" && node.attempt!.modelCalls > 0 && !node.attempt!.replyId) {
      const { node: id, attempt, to } = spansOf(node).at(-1)!;
      const last = world.entries.findLast(
        (saved) => saved.node === id && saved.attempt === attempt && saved.index === to - 1,
      );
      assert.notEqual(last?.entry.kind, "reply", "a request ends with the model's own words");
    }
  }
}

test(`the invariants hold through ${RUNS} random histories, hostile ones included`, () => {
  const seen = new Set<string>();
  const history = fc.property(fc.noBias(fc.nat()), fc.noBias(fc.integer({ min: 10, max: 400 })), (seed, steps) => {
    const chaos = new Chaos(seed);
    watch(chaos.world, seen);
    try {
      for (let step = 0; step < steps; step++) {
        chaos.step();
        check(chaos.world);
        if (isFinished(chaos.world.tree.root) && chaos.chance(0.5))
          chaos.world.send({ type: "guide", node: 1, by, text: "More" });
      }
      chaos.cooperate();
      check(chaos.world);
    } catch (error) {
      throw new Error(`${(error as Error).stack}\n${describeTree(chaos.world.tree)}`);
    }
  });
  fc.assert(history, { seed: 1, numRuns: RUNS });
  expect([...seen]).toEqual(expect.arrayContaining(["paused", "failed", "cancelled", "superseded", "budget", "a"]));
}, 600_000);
