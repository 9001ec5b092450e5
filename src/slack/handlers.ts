import { type Response, respond, respondWithoutTree, type Said, type Speaker } from "../runtime/steering.ts";
import { type Command, parseCommand, parseCommandText } from "../text/command.ts";
import { matchOption } from "../text/reply.ts";
import type { Tree } from "../tree/tree.ts";
import type { Node, Person } from "../tree/types.ts";
import { cut, openQuestions, titleOf } from "../tree/view.ts";
import type { Content } from "./api.ts";
import { note, status } from "./blocks.ts";
import type { Click, SlackEvent, Slash, Written } from "./events.ts";
import { noticeDeletion } from "./mirror.ts";
import { isAsked, isForGitHub, listingsIn, placeOf, repositoryUrl, type Slack, threadAt } from "./places.ts";
import { reply } from "./posts.ts";
import { filesOf, readText, splitQuotes } from "./reading.ts";
import { decideProposal, start } from "./start.ts";
import { forThread, GITHUB_ONLY, help, MEMBERS_ONLY, NO_TREE, stillOpen, TREE_GONE, whichTree } from "./wording.ts";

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

function speakerOf(tree: Tree, node: Node, by: Person, key: string): Speaker {
  return {
    tree,
    node,
    by,
    key,
    hasAuthority: true,
    isAsked: (question) => isAsked(tree, question, by),
    objection: (question) => (isForGitHub(tree, question) ? GITHUB_ONLY : undefined),
  };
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
  const { runtime, api } = slack;
  const { channel, id: key } = event;
  const command = parseCommandText((await readText(api, event.text)).text);
  if (command.kind === "guidance") return start(slack, event, { key, goal: command.text, starter: by }, signal);
  const text = treelessText(slack, channel, command);
  if (text) return reply(slack, event, note(text));

  const candidates = await treesMeant(slack, channel, command);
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
  const content = contentOf(slack, tree, await respond(runtime, speakerOf(tree, tree.root, by, key), { command }));
  if (content) await reply(slack, event, content, { treeId: tree.id });
}

/** The channel's running trees, or else its newest. A tree from GitHub counts only for an answer. */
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
    if (!tree || (!placeOf(tree).start && command.kind !== "answer")) continue;
    const found = { tree, thread: threads.at(-1) ?? "" };
    if (finishedAt === undefined) running.push(found);
    else newest = [found];
  }
  const name = command.kind === "answer" ? (command.text.split(/\s/, 1)[0] ?? "") : "";
  const asking = running.filter(({ tree }) => openQuestions(tree).some((node) => node === tree.named(name)));
  return [asking, running].find((trees) => trees.length > 0) ?? newest;
}

async function onClick(slack: Slack, click: Click, by: Person, signal: AbortSignal): Promise<void> {
  const { runtime } = slack;
  const [action, nodeId, index] = click.action.split(" ");
  if (action === "confirm" || action === "cancel") return decideProposal(slack, click, signal);
  const tree = await runtime.tree(click.value);
  if (!tree) return reply(slack, click, note(TREE_GONE));
  const refuse = (reason: string): Promise<void> => reply(slack, click, note(reason), { treeId: tree.id });
  if (action === "stop") {
    const command = parseCommandText("stop");
    const response = await respond(runtime, speakerOf(tree, tree.root, by, click.id), { command });
    return response.kind === "refused" ? refuse(response.text) : undefined;
  }
  // Unlike the answer command, a click never changes an answer that has been given.
  const node = tree.node(Number(nodeId));
  const text = node.question?.options[Number(index)] ?? "";
  const outcome = await runtime.submit(tree.id, { type: "answer", node: node.id, by, text }, click.id);
  if (outcome.status === "refused") await refuse(outcome.reason);
}

async function onMessage(slack: Slack, event: Written, signal: AbortSignal): Promise<void> {
  const { runtime, api } = slack;
  const { channel, message, id: key } = event;
  const found = await threadAt(runtime, channel, message.thread_ts ?? message.ts);
  if (!found && !message.text.includes(`<@${(await api.identity()).user_id}`)) return;
  const { text, mentionsCord } = await readText(api, message.text);
  const by = await memberBehind(slack, event);
  if (!by) return mentionsCord ? reply(slack, event, note(MEMBERS_ONLY), { isPrivate: true }) : undefined;
  const command = parseCommand(text) ?? (mentionsCord ? parseCommandText(text) : undefined);

  if (!found || placeOf(found.tree).start?.key === key) {
    if (!command) return;
    if (command.kind === "guidance") return start(slack, event, { key, goal: command.text, starter: by }, signal);
    return reply(slack, event, note(treelessText(slack, channel, command) ?? NO_TREE), { isPrivate: true });
  }

  const { tree } = found;
  const said = saidIn(tree, found.node, command) ?? { ...splitQuotes(text), writtenAt: Number(message.ts) * 1000 };
  const isControl = "command" in said && said.command.kind !== "answer";
  const speaker = speakerOf(tree, isControl ? tree.root : found.node, by, key);
  const [open] = openQuestions(tree);
  const files = await api.readFiles(command || open ? filesOf(message) : [], signal);
  if ("words" in said && !text && files.attachments.length + files.text.length > 0) said.words = "See the attachment.";
  const attached = { attachments: files.attachments, attachedText: files.text };
  const response = await respond(runtime, { ...speaker, ...attached }, said);
  if (response.kind === "done") {
    await Promise.all(files.notices.map((notice) => runtime.submit(tree.id, { type: "notice", text: notice })));
    // The question itself now shows the answer, and a stop is announced as the tree's ending.
    if (!command || (command.kind === "stop" && tree.root.state === "cancelled")) return;
    const isGuidance = "command" in said && said.command.kind === "guidance";
    if (isGuidance && open) response.text += ` ${stillOpen(open.name)}`;
  }
  const content = contentOf(slack, tree, response, true);
  const isPrivate = response.kind === "status" || response.kind === "help";
  if (content) await reply(slack, event, content, { treeId: tree.id, isPrivate });
}

/** Words after a mention are guidance, unless they name an option or stand in an open question's own thread. */
function saidIn(tree: Tree, node: Node, command: Command | undefined): Said | undefined {
  if (command?.kind !== "guidance") return command && { command };
  const open = openQuestions(tree);
  const namesOption = open.some(({ question }) => matchOption(command.text, question?.options ?? []) !== undefined);
  if (open.includes(node)) return { command: { kind: "answer", text: command.text } };
  return namesOption ? undefined : { command };
}
