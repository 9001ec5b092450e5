// A scripted model that fails as a provider does, and keeps its own bill.
import { ModelError, type ModelRequest, type Models, type Reply } from "../../src/models/types.ts";
import { turnOf } from "../fakes/claude-prompt.ts";
import { ask, complete, fork, partsOf, type Step, spawn, type Turn } from "../fakes/script.ts";
import type { Cord } from "./cord.ts";
import { SECOND, type World } from "./world.ts";

const PRICE = { input: 3, output: 15, cacheWrite: 3, cacheRead: 3, contextTokens: 200_000, maxOutputTokens: 16_000 };

export const FOLLOW_UP = "Tell me more about that";

const task = (name: string, more = {}) => ({ name, goal: `Do ${name}`, prompt: "Go.", ...more });
const colour = (more = {}) => ask({ name: "colour", question: "Which colour?", options: ["Red", "Blue"], ...more });

/** A goal names the plan that the root makes for it. */
export const PLANS: Record<string, Step[]> = {
  direct: [],
  task: [spawn(task("a"))],
  question: [colour()],
  timed: [colour({ default: "Red", timeout_minutes: 2 })],
  chain: [spawn(task("a")), colour({ blocked_by: ["a"] }), fork(task("b", { blocked_by: ["a", "colour"] }))],
  nested: [spawn(task("parent"))],
  wide: [..."abcdefgh"].map((name) => spawn(task(name))),
};

function script({ node, index, prompt }: Turn, goal: string): Step {
  const plan = node === "root" ? PLANS[goal.split(" ")[1]!]! : node === "parent" ? [spawn(task("child"))] : [];
  if (index === 0 && plan.length > 0 && !prompt.includes("Answer:")) return [plan, complete("Planned.")];
  const answer = [...prompt.matchAll(/^Answer: (\w+)$/gm)].at(-1)?.[1] ?? "no colour";
  return complete(`Result of ${node} for ${goal}, with ${answer}.`);
}

export function createModel(world: World, cord: Cord, mostOutputTokens: number) {
  const billedMicros = new Map<string, number>();
  /** The replies given so far to each conversation. */
  const replies = new Map<string, string[]>();
  let calls = 0;

  /** Whether a reply is saved in an attempt that still stands. */
  const isSaved = (id: string) =>
    cord.query(
      `select 1 from entries join nodes on nodes.tree_id = entries.tree_id and nodes.id = entries.node
       where instr(entry, ?) and attempt = nodes.node ->> 'attempts' and nodes.node ->> 'superseded' is null
       and position >= nodes.node ->> '$.attempt.from'`,
      `"${id}_0"`,
    ).length > 0;

  function bill(goal: string, micros: number) {
    const total = (billedMicros.get(goal) ?? 0) + micros;
    billedMicros.set(goal, total);
    const [{ budget }] = cord.query(
      `select header ->> 'budgetMicros' as budget from trees join nodes on tree_id = trees.id
       where nodes.id = 1 and instr(node ->> 'goal', ?)`,
      goal,
    );
    world.require(total <= budget, `overspent: ${goal} has been billed ${total} of ${budget}`);
  }

  async function call({ messages, maxTokens, signal, onStart }: ModelRequest): Promise<Reply> {
    const turn = turnOf({ messages }, signal);
    const { prompt } = turn;
    const goal = /Goal \w+ \d+/.exec(prompt)![0];
    const conversation = `${turn.node} of ${goal}, turn ${turn.index + 1}`;
    const id = `call${++calls}`;
    world.act("model", `is called by ${conversation}`);
    const earlier = replies.get(conversation) ?? [];
    world.require(!earlier.some(isSaved), `paid twice: the reply to ${conversation} was already saved`);
    replies.set(conversation, [...earlier, id]);
    world.require(prompt.split(FOLLOW_UP).length <= 2, `doubled: ${conversation} was given one follow-up twice`);

    if (world.strikes("model busy", 0.05)) throw new ModelError("busy", "Busy.", false, world.between(500, 60_000));
    if (world.strikes("model account", 0.01)) throw new ModelError("account", "No credit.", false, 60_000);
    if (world.strikes("model rejects", 0.01)) throw new ModelError("rejected", "Rejected.", false);
    const wantedTokens = world.between(50, mostOutputTokens);
    const [inputTokens, outputTokens] = [Math.ceil(prompt.length / 4), Math.min(wantedTokens, maxTokens)];
    const costMicros = inputTokens * PRICE.input + outputTokens * PRICE.output;
    bill(goal, costMicros);
    onStart?.();
    world.after(100, () => cord.crashMaybe("crash awaiting the model", 0.04));
    await new Promise<void>((resolve, reject) => {
      world.after(world.between(200, 30 * SECOND), resolve);
      signal.addEventListener("abort", () => reject(new ModelError("aborted", "Aborted.", true)));
    });
    if (world.strikes("model stream breaks", 0.05)) throw new ModelError("broken", "Broken.", true, 500);
    return {
      content: partsOf(script({ ...turn, prompt }, goal)).map((part: any, at) => ({
        ...part.block,
        id: `${id}_${at}`,
      })),
      stop: wantedTokens > maxTokens ? "truncated" : "finished",
      usage: { inputTokens, outputTokens, cacheReadTokens: 0, cacheWriteTokens: 0, searches: 0 },
      costMicros,
    };
  }

  const models: Models = {
    call,
    spec: () => PRICE,
    research: () => Promise.reject(new ModelError("rejected", "The scripted model does no research.", false)),
    researchReserveMicros: () => undefined,
  };
  return { models, billedMicros };
}
