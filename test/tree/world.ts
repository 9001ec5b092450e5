import { dayOf } from "../../src/tree/budget.ts";
import type { Action, Command, Start } from "../../src/tree/commands.ts";
import { turnOf } from "../../src/tree/conversation.ts";
import { type Decision, decide, emptyTree } from "../../src/tree/decide.ts";
import type { Spend } from "../../src/tree/draft.ts";
import type { Tree } from "../../src/tree/tree.ts";
import type { SavedEntry, Setup } from "../../src/tree/types.ts";

export const by = { surface: "test", id: "maintainer", name: "maintainer" };
const tariff = {
  model: "m",
  input: 2.5,
  output: 10,
  contextTokens: 200_000,
  maxOutputTokens: 64_000,
  preambleBytes: 4_000,
};

const SETUP: Setup = {
  place: "test",
  starter: by,
  surfaces: {},
  instructions: "",
  models: { fast: "m", standard: "m", deep: "m" },
  budgetMicros: 5e6,
  maxBudgetMicros: 50e6,
  daily: [],
  maxNodes: 50,
  maxDepth: 5,
  maxCalls: 60,
  webDomains: [],
  approvePlan: false,
  changeCode: false,
};

/** One tree in the pure core, with no database, model or clock. */
export class World {
  now = Date.UTC(2027, 0, 1);
  tree: Tree;
  entries: SavedEntry[] = [];
  days = new Map<string, Spend>();
  /** Sees each accepted command before its changes are applied. */
  observe?: (command: Command | Start, decision: Extract<Decision, { status: "done" }>) => void;
  private calls = 0;

  constructor(setup: Partial<Setup> = {}) {
    const start: Start = { type: "start", setup: { ...SETUP, ...setup }, goal: "The goal" };
    this.tree = emptyTree("tree", start, this.now);
    this.send(start);
  }

  send(command: Command | Start) {
    const today = this.days.get(dayOf(this.now)) ?? { spentMicros: 0, reservedMicros: 0 };
    const decision = decide(this.tree, command, { now: this.now, today: new Map([["scope", today]]) });
    if (decision.status !== "done") return decision;
    this.observe?.(command, decision);
    this.tree.absorb(decision.changes);
    this.entries.push(...decision.changes.entries);
    for (const { day, spentMicros, reservedMicros } of decision.changes.spend) {
      const total = this.days.get(day) ?? { spentMicros: 0, reservedMicros: 0 };
      this.days.set(day, {
        spentMicros: total.spentMicros + spentMicros,
        reservedMicros: total.reservedMicros + reservedMicros,
      });
    }
    return decision;
  }

  node(name: string | number) {
    return typeof name === "number" ? this.tree.node(name) : this.tree.named(name)!;
  }

  begin(name: string | number) {
    this.send({ type: "begin", ...turnOf(this.node(name)), callId: `call-${++this.calls}`, preamble: "p", tariff });
    return { ...turnOf(this.node(name)), call: this.node(name).calls[0] };
  }

  /** `share` is how much of its reservation the call costs. */
  reply({ call, ...turn }: ReturnType<World["begin"]>, share = 0.02, promptTokens = 1_500) {
    const costMicros = Math.floor(call!.reservedMicros * share);
    return this.send({
      type: "replied",
      ...turn,
      callId: call!.id,
      model: "m",
      content: [],
      promptTokens,
      outputTokens: 100,
      costMicros,
    });
  }

  act(name: string | number, actions: Action[], text = "") {
    const calls = actions.map((action, at) => ({ id: `use-${at}`, action }));
    const decision = this.send({ type: "act", ...turnOf(this.node(name)), calls, text });
    const entry = decision.status === "done" ? decision.changes.entries.at(-1)?.entry : undefined;
    return entry?.kind === "results" ? entry.results : [];
  }

  /** A whole turn. Returns the tool results. */
  turn(name: string, ...actions: Action[]) {
    const begun = this.begin(name);
    if (!begun.call) throw new Error(`${name} is ${this.node(name).state}, and could not call the model`);
    this.reply(begun);
    return this.act(name, actions);
  }

  /** A person's command. Returns the refusal, if any. */
  person(type: string, name: string, fields: object = {}) {
    const decision = this.send({
      type,
      node: this.node(name).id,
      by,
      reason: "Stopped by maintainer.",
      ...fields,
    } as Command);
    return decision.status === "refused" ? decision.reason : undefined;
  }

  /** Everything that the node's current attempt has been told. */
  told(name: string) {
    const { id, attempts } = this.node(name);
    const own = this.entries.filter(({ node, attempt }) => node === id && attempt === attempts);
    return own.flatMap(({ entry }) => (entry.kind === "input" ? entry.text : [])).join("\n\n");
  }

  states() {
    return Object.fromEntries(this.tree.nodes().map((node) => [node.name, node.state]));
  }
}

export const spawn = (name: string, fields: object = {}) =>
  ({ tool: "spawn", name, goal: `Do ${name}`, prompt: "", ...fields }) as Action;
export const fork = (name: string, fields: object = {}) => spawn(name, { tool: "fork", ...fields });
export const ask = (name: string, fields: object = {}) =>
  ({ tool: "ask", name, question: `${name}?`, ...fields }) as Action;
export const complete = (result: unknown = "Done."): Action => ({ tool: "complete", result });
export const on = (tool: string, node: string, fields: object = {}) => ({ tool, node, ...fields }) as Action;
