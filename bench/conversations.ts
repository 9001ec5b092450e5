import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { type FakeClaude, startClaude } from "../test/fakes/claude.ts";
import { startGitHub } from "../test/fakes/github/github.ts";
import { EXAMPLE_GOAL, exampleTree } from "../test/fakes/script.ts";
import { startSlack } from "../test/fakes/slack/slack.ts";
import { type Figure, inTurn, type Options } from "./figures.ts";
import { withServer } from "./processes.ts";

const QUESTION = "How many concurrent users do you serve?";
const ANSWER = "10K-100K";
const CONCLUSION = "Migrate in part";
/** Long enough for a mirror to catch up. */
const QUIET_MS = 3_200;

/** One run of the example tree, as a person has it. Each step resolves when the person has what they wait for. */
interface Conversation {
  begin(): Promise<unknown>;
  question(): Promise<unknown>;
  answer(): Promise<unknown>;
  conclusion(): Promise<unknown>;
  writes(): number;
}

interface Place {
  name: string;
  /** What begins a tree there, and what shows that it has begun. */
  opening: string;
  env: Record<string, string>;
  requests: unknown[];
  connect(url: string): void;
  converse(number: number): Promise<Conversation>;
}

async function untilQuiet(requests: unknown[]): Promise<void> {
  for (let seen = -1, calmMs = 0; calmMs < QUIET_MS; seen = requests.length) {
    await sleep(100);
    calmMs = seen === requests.length ? calmMs + 100 : 0;
  }
}

async function timeConversation({ requests }: Place, conversation: Conversation, claude: FakeClaude) {
  const stopwatch = () => {
    const [ms, calls] = [performance.now(), requests.length];
    return () => ({ ms: performance.now() - ms, calls: requests.length - calls });
  };
  const sinceBeginning = stopwatch();
  await conversation.begin();
  const first = sinceBeginning();
  await conversation.question();
  await untilQuiet(requests);

  const sinceAnswer = stopwatch();
  let next = sinceAnswer();
  claude.script = (turn) => {
    if (turn.node === "analysis") next = sinceAnswer();
    return exampleTree(turn);
  };
  await conversation.answer();
  await conversation.conclusion();
  await untilQuiet(requests);
  return {
    firstMs: first.ms,
    firstCalls: first.calls,
    nextMs: next.ms,
    nextCalls: next.calls,
    writes: conversation.writes(),
  };
}

async function measure(place: Place, rounds: number): Promise<Figure[]> {
  const claude = await startClaude(exampleTree);
  const env = { ...place.env, ANTHROPIC_API_KEY: claude.apiKey, ANTHROPIC_BASE_URL: claude.url };
  const { cord } = await withServer({ file: "dist/cli.js", args: ["serve"], env }, async (url) => {
    place.connect(url);
    const warmUp = await place.converse(0);
    for (const step of ["begin", "question", "answer", "conclusion"] as const) await warmUp[step]();
    await untilQuiet(place.requests);
    let number = 0;
    return inTurn(place.name, rounds, ["cord"], async () =>
      timeConversation(place, await place.converse(++number), claude),
    );
  }).finally(claude.close);
  assert.equal(claude.requests.length, 6 * (rounds + 1));

  const [first, next] = [`${place.name}, ${place.opening}`, `${place.name}, answer to the dependent's model call`];
  return [
    { title: first, unit: "ms", cord: cord.firstMs },
    { title: `${first}: API calls by then`, unit: "", cord: cord.firstCalls },
    { title: next, unit: "ms", cord: cord.nextMs },
    { title: `${next}: API calls by then`, unit: "", cord: cord.nextCalls },
    { title: `${place.name}, writes for the example tree`, unit: "", cord: cord.writes },
  ];
}

export async function onGitHub({ rounds }: Options): Promise<Figure[]> {
  const github = await startGitHub();
  const { env, requests } = github;

  async function converse(number: number): Promise<Conversation> {
    // A new installation each time, so that none finds a token cached or its allowance of writes used.
    const repo = github.addRepo(`acme-${number}/api`);
    const maintainer = repo.as("maintainer");
    const issue = await maintainer.openIssue({ title: EXAMPLE_GOAL });
    const posted = (text: string) =>
      github.until(() => issue.comments.find(({ author, body }) => author === github.bot && body.includes(text)));
    return {
      begin: () => Promise.all([posted(""), maintainer.label(issue, "cord")]),
      question: () => posted("/cord answer users"),
      answer: () => maintainer.comment(issue, `/cord answer users ${ANSWER}`),
      conclusion: () => posted(CONCLUSION),
      writes: () => requests.filter(({ isWrite, path }) => isWrite && path.startsWith(`/repos/acme-${number}/`)).length,
    };
  }
  const connect = (url: string) => github.deliverTo(`${url}/api/github/webhooks`);
  const place = { name: "GitHub", opening: "label to first comment", env, requests, connect, converse };
  return measure(place, rounds).finally(github.close);
}

export async function onSlack({ rounds }: Options): Promise<Figure[]> {
  const slack = await startSlack({ transport: "http" });
  const { env, calls: requests } = slack;

  async function converse(number: number): Promise<Conversation> {
    const maintainer = slack.person(`maintainer-${number}`);
    const channel = slack.channel(`channel-${number}`);
    const posted = (text: string) => slack.until(() => slack.find(channel, text));
    const question = () =>
      slack.until(() =>
        channel.messages.find((message) => message.threadTs && slack.render(message).includes(QUESTION)),
      );
    return {
      begin: () => Promise.all([posted(""), maintainer.command(channel, `/cord ${EXAMPLE_GOAL}`)]),
      question,
      answer: async () => maintainer.click(await question(), ANSWER),
      conclusion: () => posted(CONCLUSION),
      writes: () =>
        requests.filter(({ method, args }) => method.startsWith("chat.") && args.channel === channel.id).length,
    };
  }
  const connect = (url: string) => slack.deliverTo(`${url}/slack/events`);
  const place = { name: "Slack", opening: "command to first message", env, requests, connect, converse };
  return measure(place, rounds).finally(slack.close);
}
