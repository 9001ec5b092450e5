import { EXAMPLE_GOAL, examplePlan, partsOf } from "../test/fakes/script.ts";

export interface Task {
  name: string;
  kind: "spawn" | "fork" | "ask";
  goal: string;
  prompt: string;
  needs: string[];
  resultTokens: number;
}

/** Work that a root plans and then sums up. Every system is given the same. */
export interface Workload {
  title: string;
  goal: string;
  /** Each comes after those that it needs. */
  tasks: Task[];
  trees: number;
  /** What the root reads before it plans, and every task needs. */
  documents: string[];
}

const KILOBYTE_TOKENS = 256;
const FILLER = "The scripted model wrote this sentence to stand in for a finding. ";

/** Opens with a mark by which a check can tell who was given it. The fake counts four bytes as a token. */
const marked = (name: string, tokens: number) => `[[${name}]] `.padEnd(tokens * 4 - 1, FILLER).concat(".");

export const marksIn = (text: string) => new Set([...text.matchAll(/\[\[([\w-]+)\]\]/g)].map((match) => match[1]!));
export const resultOf = (task: Task) => marked(task.name, task.resultTokens);
export const FINAL_ANSWER = marked("root", KILOBYTE_TOKENS);
export const PERSONS_ANSWER = "[[users]] 10K-100K";
export const DOCUMENTS = Object.fromEntries(
  [1, 2, 3, 4, 5].map((number) => [`design-${number}`, marked(`design-${number}`, 10_000)]),
);

function task(name: string, goal: string, needs: string[] = [], resultTokens = KILOBYTE_TOKENS): Task {
  return { name, kind: "spawn", goal, prompt: "Report what you find, with the evidence.", needs, resultTokens };
}

function workload(title: string, goal: string, tasks: Task[]): Workload {
  return { title, goal, tasks, trees: 1, documents: [] };
}

const numbered = (count: number, make: (number: number) => Task) =>
  Array.from({ length: count }, (_, index) => make(index + 1));

export const example = workload(
  "example tree",
  EXAMPLE_GOAL,
  partsOf(examplePlan).flatMap(({ block: { name: kind, input } }: any) => {
    if (kind === "complete") return [];
    return { ...task(input.name, input.goal ?? input.question, input.blocked_by), kind, prompt: input.prompt ?? "" };
  }),
);

export const exampleWithoutQuestion = workload(
  "example tree",
  EXAMPLE_GOAL,
  example.tasks
    .filter(({ kind }) => kind !== "ask")
    .map((each) => ({ ...each, needs: each.needs.map((name) => (name === "users" ? "audit" : name)) })),
);

/** Five lines of inquiry, one to four steps long, whose results run from a note to a report. */
export const uneven = workload("uneven tree", "Are we ready to release version 3? Find what blocks it.", [
  task("changes", "List the changes since version 2", [], 300),
  task("breaking", "Pick out the breaking changes", ["changes"], 200),
  task("guide", "Draft the upgrade guide", ["breaking"], 900),
  task("notes", "Draft the release notes", ["changes"], 500),
  task("dependencies", "List outdated dependencies", [], 150),
  task("advisories", "Check them against security advisories", ["dependencies"], 250),
  task("licences", "Check their licences", ["dependencies"], 100),
  task("upgrades", "Propose the upgrades to make first", ["advisories", "licences"], 300),
  task("security", "Review authentication and permissions", [], 1200),
  task("failures", "Find the tests that failed this month", [], 120),
  task("flaky", "Tell flaky tests from real failures", ["failures"], 200),
  task("causes", "Find the cause of each real failure", ["flaky"], 400),
  task("fixes", "Propose a fix for each cause", ["causes"], 600),
  task("timings", "Compare timings with version 2", [], 200),
  task("slowdowns", "Explain each slowdown", ["timings"], 800),
  task("docs", "Find documentation that is out of date", [], 450),
  task("examples", "Check that the examples still work", ["docs"], 150),
  task("risks", "Rank the risks", ["security", "upgrades", "slowdowns"], 300),
  task("checklist", "Write the release checklist", ["risks", "fixes", "guide"], 200),
]);

export const sharedContext: Workload = {
  ...workload(
    "shared context",
    "Read the design documents, and review each of our 20 services against them.",
    numbered(20, (number) => ({ ...task(`service-${number}`, `Review service ${number}`), kind: "fork" })),
  ),
  documents: Object.keys(DOCUMENTS),
};

export const chain = (length: number) =>
  workload(
    `chain of ${length.toLocaleString("en")}`,
    "Take each step in order.",
    numbered(length, (number) => task(`step-${number}`, `Step ${number}`, number > 1 ? [`step-${number - 1}`] : [])),
  );

export const fanOut = (width: number) =>
  workload(
    `fan-out of ${width.toLocaleString("en")}`,
    "Check every item.",
    numbered(width, (number) => task(`item-${number}`, `Item ${number}`)),
  );

export const manyTrees = (trees: number): Workload => ({
  ...exampleWithoutQuestion,
  title: `${trees.toLocaleString("en")} trees`,
  trees,
});
