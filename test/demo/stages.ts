import type { Script } from "../fakes/script.ts";
import { startSlackStack } from "../support/slack.ts";
import { type StackOptions, startStack } from "../support/stack.ts";

/** One thing that can be seen on a stand-in, as it stands now. */
export interface Sight {
  key: unknown;
  heading: string;
  text: string;
}

/** Roughly what GitHub would render, for a terminal. */
function plain(markdown: string) {
  return markdown
    .replace(/<details><summary>Graph.*?<\/details>/s, "")
    .replace(/<!--.*?-->\n?|<\/?sub>|\*\*|\u200B/g, "")
    .replace(/\[(#\d+)\]\(.*?\)/g, "$1")
    .replace(/\\(\W)/g, "$1")
    .replaceAll("&lt;", "<")
    .replaceAll("&gt;", ">")
    .replace(/\n{3,}/g, "\n\n")
    .trim();
}

export async function onGitHub(script: Script, goal: string, options: StackOptions) {
  const stack = await startStack(script, options);
  const you = stack.repo.as("maintainer");
  const issue = await you.openIssue({ title: goal, labels: ["cord"] });
  const below = (parent: typeof issue): (typeof issue)[] =>
    parent.children.flatMap((child) => [child, ...below(child)]);
  return {
    stack,
    reply: (text: string) => you.comment(issue, text),
    look: (): Sight[] => [
      { key: issue, heading: `maintainer opened #${issue.number}, labelled cord`, text: goal },
      ...below(issue).map((task) => ({
        key: task,
        heading: `sub-issue #${task.number} ${task.state === "open" ? "opened" : `closed as ${task.stateReason}`}: ${task.title}`,
        text: "",
      })),
      ...issue.comments.map((comment) => ({
        key: comment,
        heading: `${comment.author} commented`,
        text: plain(comment.body),
      })),
    ],
  };
}

export async function inSlack(script: Script, goal: string, options: StackOptions) {
  const stack = await startSlackStack(script, options);
  const { slack, general, member } = stack;
  await member.command(general, `/cord ${goal}`);
  return {
    stack,
    reply: (text: string) => member.reply(general.messages[0]!, text),
    look: (): Sight[] => [
      { key: general, heading: "member typed in #general", text: `/cord ${goal}` },
      ...general.messages.map((message, at) => ({
        key: message,
        heading: at === 0 ? "in #general" : "in the thread",
        text: plain(slack.render(message)),
      })),
    ],
  };
}
