// What must be true once everything has come to rest. It reads the posts as a person would.
import type { Runtime } from "../../src/runtime/runtime.ts";
import { describeTree } from "../../src/tree/context.ts";
import { isFinished, type Tree } from "../../src/tree/tree.ts";
import { formatDollars, openQuestions } from "../../src/tree/view.ts";
import { postsAbout, type Story } from "./people.ts";
import type { Services } from "./services.ts";
import type { World } from "./world.ts";

type Require = World["require"];

const HEADLINES = {
  github: { complete: "has finished", failed: "could not finish", cancelled: "has stopped", waiting: "for an answer" },
  slack: { complete: "Done, with", failed: "Failed", cancelled: "Stopped ·", waiting: "Waiting for an answer" },
};

export async function checkStory(world: World, services: Services, runtime: Runtime, story: Story, billedMicros = 0) {
  const require: Require = (holds, problem) => world.require(holds, `${problem} (${story.goal})`);
  const listed = (await runtime.trees.list()).filter(({ root }) => root.goal.split("\n")[0] === story.goal);
  const posts = postsAbout(services, story);
  require(listed.length <= 1, `doubled: one request has ${listed.length} trees`);
  require(listed.length > 0 || story.unacknowledged, "lost: the request has no tree");
  require(listed.length > 0 || posts.statuses.length === 0, "untrue: Slack shows a tree that does not exist");
  const tree = listed[0] && (await runtime.tree(listed[0].id));
  if (!tree) return;

  for (const line of describeTree(tree).split("\n")) world.note("tree", line);
  checkTree(require, tree, story, billedMicros);
  if (story.hidden) return;
  if (tree.setup.surfaces.github) checkGitHub(require, tree, posts);
  if (tree.setup.surfaces.slack) checkSlack(require, tree, posts, services, /command|mention/.test(story.start));
}

function checkTree(
  require: Require,
  tree: Tree,
  { habit, stopped, hidden, followedUp, answers }: Story,
  billedMicros: number,
) {
  const { root, header } = tree;
  const mayWait = (habit === "ignores" || hidden) && openQuestions(tree).length > 0;
  require(isFinished(root) || mayWait, `stuck: the root is ${root.state}${stopped ? ", and a stop was lost" : ""}`);
  require(root.state !== "cancelled" || stopped || hidden, `lost: the tree was cancelled for "${root.reason}"`);
  require(!followedUp || root.endings!.length > 1, "lost: the follow-up has no answer");
  for (const { name, state, reason } of tree.nodes()) {
    require(state !== "active", `stuck: ${name} is active, and nothing is running it`);
    require(!reason?.includes("internal error"), `lost: ${name} failed with an internal error`);
  }
  for (const node of tree
    .questions()
    .filter(({ question }) => !question!.subject && typeof question!.answeredBy === "object")) {
    require(answers.includes(node.result!), `untrue: ${node.name} has the answer ${node.result}, which nobody gave`);
  }
  require(header.reservedMicros === 0, `stuck: ${header.reservedMicros} is still reserved`);
  require(billedMicros <= header.spentMicros, `overspent: billed ${billedMicros}, but counted ${header.spentMicros}`);
  require(header.spentMicros <= header.budgetMicros, `overspent: ${header.spentMicros} of ${header.budgetMicros}`);
}

/** What both surfaces must show. `shown` has each post's text under its key. */
function checkPosts(require: Require, tree: Tree, surface: "github" | "slack", shown: [string, string][], all = true) {
  const keys = shown.map(([key]) => key);
  const doubled = keys.filter((key, at) => keys.indexOf(key) < at);
  require(doubled.length === 0, `doubled: ${surface} has more than one ${doubled}`);
  const texts = new Map(shown);
  const shows = (key: string, text: string) =>
    require(texts
      .get(key)
      ?.includes(text), `untrue: ${key} on ${surface} should say "${text}", but: ${texts.get(key)}`);

  const open = openQuestions(tree).map((node) => `question:${node.id}:${node.question!.askedAt}`);
  for (const key of open) shows(key, " answer ");
  for (const [key, text] of shown.filter(([key]) => key.startsWith("question:") && !open.includes(key))) {
    const node = tree.node(Number(key.split(":")[1]));
    require(!/\[ \]|\[Red\]|\[Add /.test(text), `untrue: ${key} on ${surface} still asks to be answered`);
    const stands = node.state === "complete" && !node.superseded && key.endsWith(`:${node.question!.askedAt}`);
    if (stands) shows(key, node.result!);
  }
  if (!all) return;
  // In Slack, a finished tree's status may stay deleted.
  if (surface === "github" || texts.has("status") || !isFinished(tree.root)) {
    shows("status", HEADLINES[surface][openQuestions(tree).length > 0 ? "waiting" : tree.root.state]);
    shows("status", `${formatDollars(tree.header.spentMicros)} of`);
  }
  for (const [at, { text, outdated }] of (tree.root.endings ?? []).entries()) {
    if (!outdated) shows(surface === "github" ? `ending:${at}:0` : `ending:${at}`, text);
  }
}

type Posts = ReturnType<typeof postsAbout>;

function checkGitHub(require: Require, tree: Tree, { issues, comments }: Posts) {
  require(issues.length === 1, `doubled: the goal has ${issues.length} issues`);
  const shown = comments.map(({ key, comment }): [string, string] => [key, comment.body]);
  checkPosts(require, tree, "github", shown);
  const strays = issues[0]!.repo.issues.filter(({ parent, labels }) => parent && labels.length === 0);
  require(strays.length === 0, "doubled: a closed copy is still a sub-issue");
  for (const node of tree.history().filter(({ kind }) => kind === "spawn" || kind === "fork")) {
    const copies = issues[0]!.repo.issues.filter(({ body }) => body?.endsWith(`${tree.id} task:${node.id} -->`));
    require(copies.length <= 1, `doubled: ${node.name} has ${copies.length} sub-issues`);
    const [issue] = copies;
    const state = node.state === "complete" ? "completed" : isFinished(node) ? "not_planned" : "open";
    const shownState = issue?.state === "closed" ? issue.stateReason : "open";
    require(!issue || node.superseded || shownState === state, `untrue: ${node.name}'s sub-issue is ${shownState}`);
    require(!issue || !node.superseded || issue.state === "closed", `untrue: ${node.name}'s old sub-issue is open`);
    const isShown = node.state !== "complete" || node.superseded || issue?.body.includes(node.result!);
    require(isShown, `untrue: no sub-issue has the result of ${node.name}`);
  }
}

function checkSlack(require: Require, tree: Tree, posts: Posts, { slack }: Services, startedHere: boolean) {
  const shown = posts.messages.map(({ key, message }): [string, string] => [
    posts.statuses.includes(message) ? "status" : key.replaceAll(" ", ":"),
    slack.render(message),
  ]);
  checkPosts(require, tree, "slack", shown, startedHere);
}
