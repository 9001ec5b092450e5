import { picksOption } from "../runtime/answering.ts";
import type { Response, Said, Speaker } from "../runtime/speaker.ts";
import { respond, respondWithoutTree } from "../runtime/steering.ts";
import { type Command, parseCommand, parseCommandText } from "../text/command.ts";
import type { Tree } from "../tree/tree.ts";
import type { Node, Person } from "../tree/types.ts";
import { cut, openQuestions, titleOf } from "../tree/view.ts";
import type { Content } from "./api.ts";
import { note, status } from "./blocks.ts";
import type { Click, SlackEvent, Slash, Written } from "./events.ts";
import { noticeDeletion } from "./mirror.ts";
import {
  isAsked,
  isForGitHub,
  isWithheld,
  listingsIn,
  placeOf,
  repositoryUrl,
  type Slack,
  threadAt,
} from "./places.ts";
import { reply, threadByMarker } from "./posts.ts";
import { filesOf, readText, splitQuotes } from "./reading.ts";
import { decideProposal, start } from "./start.ts";
import {
  forThread,
  GITHUB_ONLY,
  help,
  MEMBERS_ONLY,
  NO_PUBLIC_FILES,
  NO_TREE,
  stillOpen,
  TREE_GONE,
  WITHHELD,
  whichTree,
} from "./wording.ts";

export async function handle(slack: Slack, event: SlackEvent, signal: AbortSignal): Promise<void> {
  if (event.kind === "deletion") return noticeDeletion(slack, event);
  if (event.kind === "message") return onMessage(slack, event, signal);
  const by = await memberBehind(slack, event);
  if (!by) return reply(slack, event, note(MEMBERS_ONLY));
  return event.kind === "command" ? onCommand(slack, event, by, signal) : onClick(slack, event, by, signal);
}

async function memberBehind({ api }: Slack, { user }: { user: string }): Promise<Person | undefined> {
  const { isFullMember, ...person } = await api.user(user);
  return isFullMember ? person : undefined;
}

type Member = Omit<Speaker, "hasAuthority" | "isAsked">;

/** A member has authority over any tree that the channel may show, unless its repository keeps that to GitHub. */
async function respondTo(slack: Slack, member: Member, said: Said): Promise<Response> {
  const { tree, by } = member;
  const kind = "command" in said ? said.command.kind : undefined;
  if (await isWithheld(slack, tree)) {
    const isHarmless = kind === "stop" && !isForGitHub(tree, tree.root);
    if (!isHarmless) return "words" in said ? { kind: "discussion" } : { kind: "refused", text: WITHHELD };
  }
  if (kind && !["status", "help", "thanks"].includes(kind) && isForGitHub(tree, tree.root)) {
    return { kind: "refused", text: GITHUB_ONLY };
  }
  const speaker: Speaker = {
    ...member,
    hasAuthority: true,
    isAsked: (question) => isAsked(tree, question, by),
    objection: (node) => (isForGitHub(tree, node) ? GITHUB_ONLY : member.objection?.(node)),
  };
  return respond(slack.runtime, speaker, said);
}

async function hasPublicIssue({ runtime, host }: Slack, tree: Tree): Promise<boolean> {
  const { repository } = tree.header;
  return !!repository && !!repositoryUrl(runtime, tree) && !(await host?.isPrivate(repository.name));
}

function contentOf({ runtime, links }: Slack, tree: Tree, response: Response, isInThread = false): Content | undefined {
  if (response.kind === "status") return status(tree, repositoryUrl(runtime, tree));
  if (response.kind === "help") return note(help(links.get(placeOf(tree).channel)));
  if ("text" in response) return note(isInThread ? forThread(response.text) : response.text);
  return undefined;
}

/** The reply to a command that needs no tree, if it is one. */
function treelessText({ links }: Slack, channel: string, command: Command): string | undefined {
  return command.kind === "help" ? help(links.get(channel)) : respondWithoutTree(command)?.text;
}

async function onCommand(slack: Slack, event: Slash, by: Person, signal: AbortSignal): Promise<void> {
  const { api } = slack;
  const { channel, id: key } = event;
  const command = parseCommandText((await readText(api, event.text)).text);
  const candidates = await treesMeant(slack, channel, command);
  if (!candidates.some(({ tree }) => answers(tree, command))) {
    if (command.kind === "guidance") return start(slack, event, { key, goal: command.text, starter: by }, signal);
    if (command.kind === "thanks") return;
    const text = treelessText(slack, channel, command);
    if (text) return reply(slack, event, note(text));
  }
  const [only] = candidates;
  if (!only) return reply(slack, event, note(NO_TREE));
  if (candidates.length > 1) {
    const { url } = await api.identity();
    const trees = candidates.slice(0, 20).map(({ tree, thread }) => ({
      title: cut(titleOf(tree.root), 100),
      url: new URL(`archives/${channel}/p${thread.replace(".", "")}`, url).href,
    }));
    return reply(slack, event, note(whichTree(trees)));
  }
  const { tree } = only;
  const content = contentOf(slack, tree, await respondTo(slack, { tree, node: tree.root, by, key }, { command }));
  if (content) await reply(slack, event, content, { treeId: tree.id });
}

/** Whether the command names one of the tree's open questions, or one of their options. */
function answers(tree: Tree, command: Command): boolean {
  if (command.kind !== "answer") return "own" in command && picksOption(tree, command.own ?? "");
  const named = tree.named(command.text.split(/\s/, 1)[0] ?? "");
  return openQuestions(tree).some((node) => node === named);
}

/** The channel's running trees, or else its newest. A tree from GitHub counts only for an answer or a status. */
async function treesMeant(
  { runtime }: Slack,
  channel: string,
  command: Command,
): Promise<{ tree: Tree; thread: string }[]> {
  const running: { tree: Tree; thread: string }[] = [];
  let newest: typeof running = [];
  for (const { treeId, finishedAt, threads } of await listingsIn(runtime, channel)) {
    if (finishedAt !== undefined && newest.length > 0) continue;
    const tree = await runtime.tree(treeId);
    if (!tree) continue;
    const takesAny = command.kind === "answer" || command.kind === "status";
    if (!placeOf(tree).start && !takesAny && !answers(tree, command)) continue;
    const found = { tree, thread: threads.at(-1) ?? "" };
    if (finishedAt === undefined) running.push(found);
    else newest = [found];
  }
  const asking = running.filter(({ tree }) => answers(tree, command));
  const own = command.kind === "status" ? running.filter(({ tree }) => placeOf(tree).start) : [];
  return [asking, own, running].find((trees) => trees.length > 0) ?? newest;
}

async function onClick(slack: Slack, click: Click, by: Person, signal: AbortSignal): Promise<void> {
  const { runtime } = slack;
  const [action, nodeId, index] = click.action.split(" ");
  if (action === "confirm" || action === "cancel") return decideProposal(slack, click, signal);
  const tree = await runtime.tree(click.value);
  if (!tree) return reply(slack, click, note(TREE_GONE));
  const node = action === "stop" ? tree.root : tree.node(Number(nodeId));
  const said =
    action === "stop" ? { command: parseCommandText("stop") } : { option: node.question?.options[Number(index)] ?? "" };
  const response = await respondTo(slack, { tree, node, by, key: click.id }, said);
  if (response.kind === "refused") await reply(slack, click, note(response.text), { treeId: tree.id });
}

async function onMessage(slack: Slack, event: Written, signal: AbortSignal): Promise<void> {
  const { runtime, api } = slack;
  const { channel, message, id: key } = event;
  const found =
    (await threadAt(runtime, channel, message.thread_ts ?? message.ts)) ?? (await threadByMarker(slack, event));
  if (!found && !message.text.includes(`<@${(await api.identity()).user_id}`)) return;
  const { text, mentionsCord } = await readText(api, message.text);
  const by = await memberBehind(slack, event);
  if (!by) return mentionsCord ? reply(slack, event, note(MEMBERS_ONLY), { isPrivate: true }) : undefined;
  const command = parseCommand(text) ?? (mentionsCord ? parseCommandText(text) : undefined);

  if (!found || placeOf(found.tree).start?.key === key) {
    if (!command || command.kind === "thanks") return;
    if (command.kind === "guidance") return start(slack, event, { key, goal: command.text, starter: by }, signal);
    return reply(slack, event, note(treelessText(slack, channel, command) ?? NO_TREE), { isPrivate: true });
  }

  const { tree } = found;
  const writtenAt = Number(message.ts) * 1000;
  const meant = command && inThread(tree, found.node, command);
  const said: Said = meant ? { command: meant, writtenAt } : { ...splitQuotes(text), writtenAt };
  const isAnswer = !meant || meant.kind === "answer" || answers(tree, meant);
  const node = isAnswer ? found.node : tree.root;
  const [open] = openQuestions(tree);
  const files = command || open ? filesOf(message) : [];
  if ("words" in said && !text && files.length > 0) said.words = "See the attachment.";
  // Whatever a model reads, it may repeat on the issue.
  const refusesFiles = files.length > 0 && (await hasPublicIssue(slack, tree));
  const { text: attachedText, ...read } = await api.readFiles(refusesFiles ? [] : files, signal);
  const objection = (): string | undefined => (refusesFiles ? NO_PUBLIC_FILES : undefined);
  const response = await respondTo(slack, { tree, node, by, key, attachedText, ...read, objection }, said);
  if (response.kind === "done") {
    // The question itself now shows the answer, and a stop is announced as the tree's ending.
    if (!meant || (meant.kind === "stop" && tree.root.state === "cancelled")) return;
    if (meant.kind === "guidance" && open && !isAnswer) response.text += ` ${stillOpen(open.name)}`;
  }
  const content = contentOf(slack, tree, response, true);
  const isPrivate = response.kind === "status" || response.kind === "help";
  if (content) await reply(slack, event, content, { treeId: tree.id, isPrivate });
}

/** In an open question's own thread, words after a mention are its answer. */
function inThread(tree: Tree, node: Node, command: Command): Command {
  const isAnswer = command.kind === "guidance" && openQuestions(tree).includes(node);
  return isAnswer ? { kind: "answer", text: splitQuotes(command.own ?? "").words } : command;
}
