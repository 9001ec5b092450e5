import { HELP } from "../runtime/steering.ts";

/** Slack runs no slash command in a thread, so there Cord is addressed by a mention. */
export function forThread(markdown: string): string {
  return markdown.replaceAll("`/cord", "`@Cord");
}

export function help(repository: string | undefined): string {
  const issue = repository ? `, and opens an issue in \`${repository}\`` : "";
  return [
    `- \`/cord your goal\`: starts a tree of tasks${issue}`,
    "- `@Cord your question`: starts one that stays in Slack, and reads the thread that you write in",
    "",
    "In a tree's thread:",
    forThread(HELP),
    "",
    "In the channel, `/cord status`, `/cord stop` and the other commands act on the tree that is running there.",
  ].join("\n");
}

export const MEMBERS_ONLY = "Only full members of this workspace can start, answer or steer Cord.";
export const NO_TREE = "There is no tree here. Start one with `/cord` and your goal.";
export const TREE_GONE = "That tree no longer exists.";
export const CANCELLED = "Cancelled. No issue was opened.";
export const CONFIRMED = "Opening the issue.";
export const GITHUB_ONLY = "This can be done only on GitHub, by someone with the access that it needs.";
export const ANSWER_IS_PUBLIC = "The repository is public, so your name and answer will be too.";
export const NO_PUBLIC_FILES =
  "Nothing was done. This tree has a public issue, so Cord takes no files for it from Slack. Send your words without the file.";
export const WITHHELD =
  "Cord will post nothing more here about this tree, and cannot steer it from here. The channel is now shared with another organisation, or no longer linked to the repository.";
export const NO_REPOSITORY =
  "This channel is shared with another organisation, so this tree reads no repository and opens no issue.";
export const PAUSED_UNSEEN = "Cord paused this tree when it could not post here. To carry on, reply “@Cord resume”.";

export function stillOpen(name: string): string {
  return `That was taken as guidance, so the question is still open. To answer it, write \`/cord answer ${name} your answer\`.`;
}

export function cannotPost(code: string): string {
  if (code === "is_archived") return "This channel is archived, so nothing was started. Try another channel.";
  return code === "not_in_channel" || code === "channel_not_found"
    ? "Cord is not in this channel, so nothing was started. Type `/invite @Cord` in a channel, then try again there."
    : `Slack would not let Cord post here (\`${code}\`), so nothing was started. Try another channel, or ask an admin.`;
}

export function notStarted(reason: string): string {
  return `Nothing was started. ${reason}`;
}

export function confirmPublic(repository: string): string {
  return `\`${repository}\` is public. Anyone will be able to read your name, your goal, and the tree's questions and results. To keep it in Slack, cancel and write \`@Cord\` and your goal.`;
}

export function whichTree(trees: { title: string; url: string }[]): string {
  const lines = trees.map(({ title, url }) => `- ${title} ([thread](${url}))`);
  return `Several trees are running here, so nothing was done. Write the command after \`@Cord\` in the thread of the one you mean:\n\n${lines.join("\n")}`;
}

export function failed(reason: string): string {
  return `Cord could not finish. ${reason}\n\nTo try again, reply \`@Cord retry\`.`;
}

export function howToAnswer(name: string, { hasButtons, isMine }: { hasButtons: boolean; isMine: boolean }): string {
  const ways = [hasButtons && "Pick one", isMine && (hasButtons ? "reply in this thread" : "Reply in this thread")];
  const direct = ways.filter(Boolean).join(", or ");
  return `${direct && `${direct}. `}Any member can also type \`/cord answer ${name} your answer\` in the channel.`;
}
