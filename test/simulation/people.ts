// People know only what GitHub and Slack show them. They say each thing once, so a lost word leaves a tree waiting.
import type { Repository } from "../fakes/github/github.ts";
import type { Comment, Issue } from "../fakes/github/world.ts";
import { buttonsOf } from "../fakes/slack/content.ts";
import type { Person } from "../fakes/slack/people.ts";
import type { Channel, Message } from "../fakes/slack/workspace.ts";
import { FOLLOW_UP } from "./model.ts";
import type { Services } from "./services.ts";
import { MINUTE, SECOND, type World } from "./world.ts";

export interface Story {
  goal: string;
  repo?: Repository;
  channel?: Channel;
  member: Person;
  start: "label" | "comment" | "command" | "mention";
  /** One who `hides` the issue leaves Cord unable to write there. */
  habit: "answers" | "follows up" | "stops" | "ignores" | "hides";
  /** Slack has told the person that the request did not go through, so it may have a tree or not. */
  unacknowledged?: boolean;
  stopped?: boolean;
  hidden?: boolean;
  followedUp?: boolean;
  /** Every option that was chosen. */
  answers: string[];
}

/** Cord's posts about one goal, each with the key from its marker. */
export function postsAbout({ github, slack }: Services, { goal, repo, channel }: Story) {
  const issues = repo?.issues.filter(({ title, body }) => title === goal && !body?.includes("opened this twice")) ?? [];
  const comments = (issues[0]?.comments ?? [])
    .filter(({ author }) => author === github.bot)
    .map((comment) => ({ comment, key: /<!-- cord \w+ (\S+) -->$/.exec(comment.body)?.[1] ?? "" }));
  const own = channel?.messages.filter(({ author }) => author === slack.bot) ?? [];
  const markerOf = (message: Message): string => message.metadata?.event_payload.key ?? "";
  const statuses = own.filter((each) => /^(command|message):/.test(markerOf(each)) && each.text === goal);
  const messages = own.map((message) => ({ message, key: markerOf(message).replace(/^\w+ /, "") }));
  return { issues, comments, statuses, messages };
}

export async function play(world: World, services: Services, story: Story) {
  const { goal, repo, channel, member } = story;
  const [maintainer, teammate] = [repo?.as("maintainer"), repo?.as("teammate")];
  const answered = new Set<string>();
  const say = (what: string) => world.act("person", `${what} (${goal})`);

  async function begin() {
    say(`starts by ${story.start}, and ${story.habit} afterwards`);
    if (story.start === "command" || story.start === "mention") {
      const sent =
        story.start === "command" ? member.command(channel!, `/cord ${goal}`) : member.mention(channel!, goal);
      story.unacknowledged = !(await sent).ok;
    } else if (story.start === "label") {
      const order = world.pick(["opened-first", "labeled-first", "together"] as const);
      void maintainer!.openIssue({ title: goal, labels: ["cord"], order });
    } else {
      void maintainer!.openIssue({ title: goal });
      void maintainer!.comment(repo!.issues.at(-1)!, "/cord Please take this on");
    }
  }

  async function click(message: Message, label: string) {
    const seen = { ...message };
    // Slack shows an error when a click is not acknowledged.
    while (!(await member.click(seen, label)).ok) await world.sleep(MINUTE);
  }

  /** A tick that Cord never heard of can be wiped by its next edit, which the person sees. */
  async function tick(comment: Comment, option: string, question: string) {
    const { deliveries } = services.github.webhooks;
    const at = deliveries.length;
    await teammate!.tick(comment, option);
    if (deliveries[at]!.statuses.includes(200)) return;
    while (comment.body.includes("[x]") && comment.issue.comments.includes(comment)) await world.sleep(MINUTE);
    answered.delete(question);
  }

  function answerOnGitHub(comment: Comment, question: string) {
    const [, number, option] = world.pick([...comment.body.matchAll(/^- \[ \] \*\*(\w)\.\*\* (.+)$/gm)]);
    const name = /\/cord answer ([\w-]+)/.exec(comment.body)![1];
    const way = world.pick(name === "colour" ? ["tick", "command", "reply"] : ["tick", "command"]);
    say(`answers ${name} with ${option} on GitHub, by ${way}`);
    if (way === "tick") void tick(comment, option!, question);
    else void maintainer!.comment(comment.issue, way === "reply" ? option! : `/cord answer ${name} ${number}`);
    return option!;
  }

  function answerInSlack(message: Message) {
    const option = world.pick(buttonsOf(message)).text.text;
    const way = world.pick(["click", "reply"]);
    say(`answers with ${option} in Slack, by ${way}`);
    if (way === "click") void click(message, option);
    else void member.mention(message, `answer ${/answer ([\w-]+)/.exec(services.slack.render(message))![1]} ${option}`);
    return option;
  }

  function stop(issue: Issue | undefined, status: Message | undefined) {
    const ways = [...(issue ? ["comment", "close"] : []), ...(issue && story.start === "label" ? ["unlabel"] : [])];
    const way = world.pick([...ways, ...(status && buttonsOf(status).length > 0 ? ["button"] : [])]);
    if (!way) return;
    say(`stops by ${way}`);
    story.stopped = true;
    if (way === "comment") void maintainer!.comment(issue!, "/cord stop");
    if (way === "close") void maintainer!.close(issue!);
    if (way === "unlabel") void maintainer!.unlabel(issue!, "cord");
    if (way === "button") void click(status!, "Stop");
  }

  function hide(issue: Issue) {
    const way = world.pick(["deleteIssue", "lock", "archiveRepository", "uninstall"] as const);
    say(`hides the issue: ${way}`);
    story.hidden = true;
    void repo!.as("admin")[way](issue);
  }

  function followUp(issue: Issue | undefined, ending: Message | undefined) {
    say(`follows up ${ending ? "in Slack" : "on GitHub"}`);
    story.followedUp = true;
    if (ending) void member.mention(ending, FOLLOW_UP);
    else void maintainer!.comment(issue!, `/cord ${FOLLOW_UP}`);
  }

  function look() {
    const { issues, comments, statuses, messages } = postsAbout(services, story);
    const status = comments.find(({ key }) => key === "status")?.comment;
    const onGitHub = comments.filter(({ comment }) => /^- \[ \] \*\*\w\./m.test(comment.body));
    const inSlack = messages.filter(({ key, message }) => key.startsWith("question") && buttonsOf(message).length > 0);
    const [isRunning, isAsking] = [status?.body.includes("/cord pause"), onGitHub.length + inSlack.length > 0];

    if ((isRunning || isAsking) && world.strikes("a post is deleted", 0.06)) {
      const comment = world.pick([status, onGitHub[0]?.comment]);
      const message = world.pick([statuses[0], inSlack[0]?.message]);
      if (comment) void maintainer!.deleteComment(comment);
      if (message) void member.delete(message);
      return say(`deletes ${[comment && `comment ${comment.id}`, message && `message ${message.ts}`].filter(Boolean)}`);
    }
    if (isRunning && !channel && repo!.formerNames.length === 0 && world.strikes("repository renamed", 0.03)) {
      void repo!.as("admin").renameRepository(`${repo!.name}-renamed`);
    }
    if (story.stopped || story.habit === "ignores") return;
    if (story.habit === "hides") return isRunning && hide(issues[0]!);
    const ending = messages.find(({ key }) => key === "ending 0")?.message;
    const hasEnded = ending || comments.some(({ key }) => key === "ending:0:0");
    if (story.habit === "follows up" && hasEnded && !story.followedUp) followUp(issues[0], ending);
    if (story.habit === "stops")
      return (isAsking || (isRunning && world.chance(0.3))) && stop(status && issues[0], statuses[0]);

    for (const { key } of [...onGitHub, ...inSlack]) {
      const question = key.replaceAll(" ", ":");
      if (answered.has(question)) continue;
      const comment = onGitHub.find((each) => each.key === question)?.comment;
      const message = inSlack.find((each) => each.key.replaceAll(" ", ":") === question)?.message;
      const places = [comment && (() => answerOnGitHub(comment, question)), message && (() => answerInSlack(message))];
      const ways = places.filter((way) => way !== undefined);
      const both = ways.length > 1 && world.strikes("answered in both places", 0.4);
      answered.add(question);
      for (const answer of both ? ways : [world.pick(ways)]) story.answers.push(answer());
    }
  }

  await world.sleep(world.between(SECOND, 20 * SECOND));
  await begin();
  while (!story.hidden) {
    await world.sleep(world.between(2 * SECOND, MINUTE));
    look();
  }
}
