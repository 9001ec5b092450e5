/** What the scripted model replies to each system. All write the same goals, prompts and results. */
import { ask, call, complete, type Script, type Step, say } from "../test/fakes/script.ts";
import { FINAL_ANSWER, resultOf, type Task, type Workload } from "./workloads.ts";

const reads = ({ documents }: Workload): Step[] =>
  documents.length > 0 ? [documents.map((name) => call("read_document", { name }))] : [];

function script(workload: Workload, root: Step[], worker: (task: Task) => Step[]): Script {
  const replies = new Map(workload.tasks.map((task) => [task.name, worker(task)])).set("root", root);
  return ({ node, index }) => {
    const reply = replies.get(node)?.[index];
    if (!reply) throw new Error(`The script has no reply ${index + 1} for "${node}".`);
    return reply;
  };
}

/** First the tasks that need nothing, then those that need only them, and so on. */
function wavesOf({ tasks }: Workload): Task[][] {
  const waveOf = new Map<string, number>();
  const waves: Task[][] = [];
  for (const task of tasks) {
    const wave = Math.max(-1, ...task.needs.map((need) => waveOf.get(need)!)) + 1;
    waveOf.set(task.name, wave);
    waves[wave] ??= [];
    waves[wave].push(task);
  }
  return waves;
}

/** The tasks that each reply of the root creates, as Cord's system prompt asks. */
export function repliesOf(workload: Workload): Task[][] {
  if (workload.tasks.length <= 10) return [workload.tasks];
  const [first = [], second = [], ...rest] = wavesOf(workload);
  return [first, second, rest.flat()].filter((tasks) => tasks.length > 0);
}

/** The root creates its children, and is woken once to sum up. */
function cord(workload: Workload, replies = repliesOf(workload)): Script {
  const create = ({ kind, name, goal, prompt, needs }: Task) => {
    const child = { name, blocked_by: needs.length > 0 ? needs : undefined };
    return kind === "ask" ? ask({ ...child, question: goal }) : call(kind, { ...child, goal, prompt });
  };
  const plan = replies.map((tasks) => [tasks.map(create), tasks === replies.at(-1) ? complete("Planned.") : []]);
  const root = [...reads(workload), ...plan, complete(FINAL_ANSWER)];
  return script(workload, root, (task) => [complete(resultOf(task))]);
}

const cordAtOnce = (workload: Workload): Script => cord(workload, [workload.tasks]);

/** The root writes the plan as JSON, which the graph carries out, and is called again to sum up. */
function langGraph(workload: Workload): Script {
  const plan = workload.tasks.map(({ name, goal, prompt, needs }) => ({ name, goal, prompt, needs }));
  return script(workload, [say(JSON.stringify(plan)), say(FINAL_ANSWER)], (task) => [say(resultOf(task))]);
}

/** Each reply of the root starts, in parallel, every task whose needs are met. It is called again when all return. */
function delegations(workload: Workload, subagent: string): Step[] {
  const delegate = ({ kind, name, goal, prompt }: Task) =>
    kind === "ask"
      ? call("ask_person", { question: goal })
      : call("task", { subagent_type: subagent, description: `Your node: ${name}\n${goal}\n${prompt}` });
  return wavesOf(workload).map((tasks) => tasks.map(delegate));
}

/** A forked subagent inherits the root's cached conversation, so no result or document is written or read twice. */
function deepagents(workload: Workload): Script {
  const root = [...reads(workload), ...delegations(workload, "fork"), say(FINAL_ANSWER)];
  return script(workload, root, (task) => [say(resultOf(task))]);
}

/** The default subagent starts clean, so each reads the documents for itself. */
function deepagentsIsolated(workload: Workload): Script {
  const root = [...reads(workload), ...delegations(workload, "general-purpose"), say(FINAL_ANSWER)];
  return script(workload, root, (task) => [...reads(workload), say(resultOf(task))]);
}

export const SYSTEMS = {
  cord: { title: "Cord", file: "cord.js", script: cord },
  atOnce: { title: "Cord, planning in one reply", file: "cord.js", script: cordAtOnce },
  agents: { title: "LangGraph, createAgent", file: "langgraph-agents.js", script: langGraph },
  bare: { title: "LangGraph, bare SDK", file: "langgraph-bare.js", script: langGraph },
  deepagents: { title: "deepagents, forks", file: "deepagents.js", script: deepagents },
  isolated: { title: "deepagents, default subagents", file: "deepagents.js", script: deepagentsIsolated },
};

export type System = keyof typeof SYSTEMS;
