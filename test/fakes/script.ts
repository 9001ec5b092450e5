/** The vocabulary in which a test tells the scripted model what to reply. */

export interface Turn {
  /** From the last `Your node: NAME` line. Empty when the request has none. */
  node: string;
  /** How many replies the node has given since that line. */
  index: number;
  /** The text of the user messages and tool results since the last reply. */
  input: string;
  results: { content: string; isError: boolean }[];
  /** The whole request as text. */
  prompt: string;
  body: any;
  /** Aborted when the client goes away. */
  signal: AbortSignal;
}

export interface HttpFault {
  type?: string;
  message?: string;
  errorCode?: string;
  /** Seconds. */
  retryAfter?: number;
}

export type Part =
  | { kind: "block"; block: any }
  | { kind: "stop"; reason: string; category?: string }
  | { kind: "hold"; until: Promise<void> }
  | { kind: "broken" }
  | { kind: "streamError"; type: string }
  | ({ kind: "httpError"; status: number } & HttpFault);

export type Step = Part | Step[];
export type Script = (turn: Turn) => Step | Promise<Step>;

export const partsOf = (step: Step): Part[] => (Array.isArray(step) ? step.flatMap(partsOf) : [step]);

export const block = (content: object): Part => ({ kind: "block", block: content });
export const say = (text: string) => block({ type: "text", text });
export const call = (name: string, input: unknown = {}) => block({ type: "tool_use", name, input });
export const spawn = (input: object) => call("spawn", input);
export const fork = (input: object) => call("fork", input);
export const ask = (input: object) => call("ask", input);
export const complete = (result: unknown) => call("complete", { result });

export const httpError = (status: number, fault: HttpFault = {}): Part => ({ kind: "httpError", status, ...fault });
/** The connection drops after the rest of the step has been sent. */
export const brokenStream = (): Part => ({ kind: "broken" });
/** An `error` event follows the rest of the step. */
export const streamError = (type = "overloaded_error"): Part => ({ kind: "streamError", type });
export const stopWith = (reason: string, blocks: Step = []): Step => [blocks, { kind: "stop", reason }];
export const refuse = (category: string): Part => ({ kind: "stop", reason: "refusal", category });

const serverTool = (name: string, input: object, content: unknown): Step => [
  block({ type: "server_tool_use", name, input }),
  block({ type: `${name}_tool_result`, content }),
];

export const searched = (query: string, pages: { title: string; url: string }[]) =>
  serverTool(
    "web_search",
    { query },
    pages.map((page) => ({ type: "web_search_result", encrypted_content: "opaque ".repeat(500), ...page })),
  );

export const fetched = (url: string, title: string, data: string) =>
  serverTool(
    "web_fetch",
    { url },
    {
      type: "web_fetch_result",
      url,
      content: { type: "document", title, source: { type: "text", media_type: "text/plain", data } },
    },
  );

export const webError = (tool: "web_search" | "web_fetch", code: string) =>
  serverTool(tool, {}, { type: `${tool}_tool_result_error`, error_code: code });

/** What the fake replies to a request with a server tool, unless `claude.research` is replaced. */
export const exampleResearch: Script = ({ body, input }) =>
  body.tools[0].name === "web_search"
    ? [
        searched(input, [{ title: "Scripted result", url: "https://example.com/result" }]),
        say("Scripted search findings."),
      ]
    : [
        fetched(input.match(/https?:\/\/\S+/)?.[0] ?? "", "Scripted page", "Scripted page text."),
        say("Scripted page findings."),
      ];

type Move = Step | Script;

/**
 * A list gives a node's replies in order, and the last repeats. One reply of several calls is a list within the list.
 * `*` stands for every other node.
 */
export function byNode(nodes: Record<string, Move | Move[]>): Script {
  return (turn) => {
    const entry = Object.hasOwn(nodes, turn.node) ? nodes[turn.node] : nodes["*"];
    if (!entry) throw new Error(`The script has nothing for node "${turn.node}"`);
    const move = Array.isArray(entry) ? entry[Math.min(turn.index, entry.length - 1)]! : entry;
    return typeof move === "function" ? move(turn) : move;
  };
}

/** One move per request, whatever the conversation holds, and the last repeats. For a fault and then a retry. */
export function inOrder(...moves: Move[]): Script {
  let next = 0;
  return (turn) => {
    const move = moves[Math.min(next++, moves.length - 1)]!;
    return typeof move === "function" ? move(turn) : move;
  };
}

function latch() {
  let release = () => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  return { release, released };
}

export function gate() {
  const opening = latch();
  const arrival = latch();
  return {
    open: opening.release,
    /** Resolves when a request is being held. */
    reached: arrival.released,
    /** The response starts, as a slow model's would, and the rest waits for `open`. */
    hold:
      (step: Step): Script =>
      () => {
        arrival.release();
        return [{ kind: "hold", until: opening.released }, step];
      },
    /** Not a byte is sent before `open`. */
    holdStart:
      (step: Step): Script =>
      async () => {
        arrival.release();
        await opening.released;
        return step;
      },
  };
}

export const EXAMPLE_GOAL = "Should we migrate our API from REST to GraphQL? Evaluate and recommend.";

/** The recommendation is a spawn, so it learns the answer only from the line that the analysis wrote. */
const users = ({ prompt }: Turn) =>
  [...prompt.matchAll(/^(?:Answer|Concurrent users): (.+)$/gm)].at(-1)?.[1] ?? "an unknown number of";

export const examplePlan: Step = [
  spawn({
    name: "audit",
    goal: "Audit current REST API surface",
    prompt: "Count the endpoints, and note which are deeply nested or over-fetched.",
  }),
  spawn({
    name: "research",
    goal: "Research GraphQL trade-offs for our stack",
    prompt: "Cover caching, tooling and the cost of running it.",
  }),
  ask({
    name: "users",
    question: "How many concurrent users do you serve?",
    options: ["<1K", "1K-10K", "10K-100K", ">100K"],
    blocked_by: ["audit"],
  }),
  fork({
    name: "analysis",
    goal: "Comparative analysis",
    prompt: "Compare staying on REST with migrating, at our scale.",
    blocked_by: ["research", "users"],
  }),
  spawn({
    name: "recommendation",
    goal: "Write migration recommendation",
    prompt: "Recommend one course, with its first steps.",
    blocked_by: ["analysis"],
  }),
  complete("Planned an audit, research, one question, an analysis and a recommendation."),
];

/** The protocol's example, in six calls. */
export const exampleTree: Script = byNode({
  root: [
    examplePlan,
    (turn) =>
      complete(
        `**Migrate in part.** At ${users(turn)} concurrent users, put a GraphQL gateway in front of the 12 nested ` +
          "endpoints and keep the other 35 on REST, where HTTP caching already serves them well.",
      ),
  ],
  audit: complete(
    "47 endpoints, 12 deeply nested.\n\n- The dashboard makes 9 requests per view.\n- The other 35 are flat and cached.",
  ),
  research: complete(
    "GraphQL cuts round trips but gives up HTTP caching.\n\n- **Gains:** one request per view, a typed schema.\n" +
      "- **Costs:** batching against N+1 queries, limits on query depth.",
  ),
  analysis: (turn) =>
    complete(
      `A partial migration wins.\n\nConcurrent users: ${users(turn)}\n\n| Option | Requests per view | Effort |\n` +
        "|---|---|---|\n| Stay on REST | 9 | None |\n| Gateway for nested endpoints | 2 | 4 weeks |\n" +
        "| Full migration | 1 | 5 months |",
    ),
  recommendation: (turn) =>
    complete(
      `Add a GraphQL gateway, sized for ${users(turn)} concurrent users.\n\n1. Model the 12 nested endpoints.\n` +
        "2. Move the dashboard over.\n3. Measure before going further.",
    ),
});
