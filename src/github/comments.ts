import type { Posted } from "../runtime/mirror.ts";
import { treeIdFor } from "../runtime/runtime.ts";
import { mayAnswer, type Response, type Speaker } from "../runtime/speaker.ts";
import { respond, respondWithoutTree } from "../runtime/steering.ts";
import { type Command, parseCommand } from "../text/command.ts";
import { ownWords } from "../text/own-words.ts";
import { tickedOption } from "../text/reply.ts";
import { isFinished } from "../tree/tree.ts";
import { ROOT } from "../tree/types.ts";
import { openQuestions } from "../tree/view.ts";
import { accessOf, isAmong, namedFor, objectionTo, sameName, starterOf } from "./access.ts";
import type { App } from "./app.ts";
import { withAttachments } from "./attachments.ts";
import type { Repo } from "./client.ts";
import type { EventOf } from "./events.ts";
import { isApproval, isTooLate, onApproval, onBranch } from "./feedback.ts";
import {
  type Found,
  findIssue,
  findPost,
  homeOf,
  notesScope,
  personOf,
  postsScope,
  regainSight,
  rewrite,
} from "./home.ts";
import { commentLookup, findByMarker, questionKey } from "./posts.ts";
import { reply } from "./replies.ts";
import { readConfig } from "./setup.ts";
import { startFromComment } from "./start.ts";
import { checklist } from "./status.ts";
import { loadView, type Ref, taskKey } from "./view.ts";
import * as wording from "./wording.ts";

export async function onComment(app: App, repo: Repo, event: EventOf<"comment">): Promise<void> {
  const { runtime } = app;
  const found = await findIssue(runtime, repo, event.number);
  if (!found && (event.isOnPull || !/[/／]/.test(event.body))) return;
  const { words, quoted, withQuotes } = ownWords(event.body);
  const command = parseCommand(words, withQuotes);
  if (!found) return command && onCommandWithoutTree(app, repo, event, command);
  // On a sub-issue, people talk freely: an assignee's result is the comment that they close it with.
  if (!command && (event.isOnPull || found.node.id !== ROOT || found.tree.questions().length === 0)) return;
  if (isApproval(found.tree, command)) return onApproval(app, repo, found.tree, event);

  const key = `github:comment ${event.id}`;
  // The comment that started the tree is being read again.
  if (found.tree.id === treeIdFor(key)) return;
  const speaker = await speakerOf(app, repo, found, event.login, key);
  if (speaker.hasAuthority) await regainSight(runtime, found.tree.id);
  if (speaker.hasAuthority && command?.kind === "guidance" && found.node.id === ROOT) {
    if (event.isOnPull && (await isTooLate(app, repo, found.tree, event, key))) return;
    Object.assign(speaker, await onBranch(app, repo, found.tree));
  }
  const response = await withAttachments(app, repo, speaker, { text: words, comment: event.id, command }, (heard) =>
    command
      ? respondInOrder(app, heard, command, event)
      : respond(runtime, heard, { words, quoted, writtenAt: event.at }),
  );
  if (response.kind === "done") {
    // A plain answer is acknowledged in the question itself.
    if (command) await reply(app, event, key, { thumbsUp: event.id });
  } else if (speaker.hasAuthority) {
    await explain(app, repo, event, found, response, key);
  } else {
    const open = openQuestions(found.tree).filter((question) => mayAnswer(speaker, question));
    if (open.length === 0 && response.kind !== "which" && response.kind !== "late") return;
    // Once for these questions, so that nobody without authority can use up the allowance.
    const once = `${found.tree.id} ${response.kind} ${event.login} ${open.map(({ id }) => id)}`;
    await explain(app, repo, event, found, response, once);
  }
}

/** A `pause` that GitHub delivers after the `resume` that followed it must not win. */
async function respondInOrder(
  { runtime }: App,
  speaker: Speaker,
  command: Command,
  { id, at }: EventOf<"comment">,
): Promise<Response> {
  const isControl = ["stop", "pause", "resume", "retry"].includes(command.kind);
  if (!isControl && command.kind !== "budget") return respond(runtime, speaker, { command, writtenAt: at });
  const target = speaker.tree.named(("node" in command && command.node) || "") ?? speaker.node;
  const [scope, key] = [notesScope(speaker.tree.id), `newest command ${isControl ? target.id : "budget"}`];
  if (id < ((await runtime.records.get<number>(scope, key)) ?? 0)) return { kind: "late", text: wording.OVERTAKEN };
  const response = await respond(runtime, speaker, { command });
  if (speaker.hasAuthority) await runtime.records.set(scope, key, id);
  return response;
}

async function explain(
  app: App,
  repo: Repo,
  event: EventOf<"comment">,
  { tree }: Found,
  response: Response,
  key: string,
): Promise<void> {
  if ("text" in response) await reply(app, event, key, { text: response.text });
  if (response.kind === "status") await reply(app, event, key, { body: checklist(await loadView(app, repo, tree)) });
}

async function onCommandWithoutTree(app: App, repo: Repo, event: EventOf<"comment">, command: Command): Promise<void> {
  const [read, access] = await Promise.all([readConfig(app, repo), accessOf(repo, event.login)]);
  if (!isAmong(access, read.config.who_may_start)) return;
  if (command.kind === "guidance") return startFromComment(app, repo, event, read, command.text);
  const said = respondWithoutTree(command);
  const noTree = wording.noTree(read.config.label);
  const text = said?.kind === "help" ? `${noTree} Then:\n\n${said.text}` : (said?.text ?? noTree);
  await reply(app, event, `github:comment ${event.id}`, { text });
}

/** Ticking a box edits Cord's comment, so the person who counts is the editor. */
export async function onTick(app: App, repo: Repo, event: EventOf<"ticked">, eventId: string): Promise<void> {
  const found = (await findPost(app.runtime, commentLookup(event.id))) ?? (await findByMarker(app, event));
  if (!found) return;
  const { node, postKey } = found;
  const options = node.question?.options ?? [];
  const boxes = event.body.split(wording.OPTIONS_MARKER)[1] ?? "";
  const option = options[tickedOption(wording.optionBoxes(options), boxes) ?? -1];
  if (option !== undefined && postKey === questionKey(node) && !isFinished(node)) {
    const speaker = await speakerOf(app, repo, found, event.login, eventId);
    if ((await respond(app.runtime, speaker, { option })).kind === "done") return;
  }
  await rewrite(app.runtime, found, eventId);
}

async function speakerOf(app: App, repo: Repo, { tree, node }: Found, login: string, key: string): Promise<Speaker> {
  const { whoMayStart, whoMayAnswer } = homeOf(tree);
  const access = await accessOf(repo, login);
  const hasAuthority = isAmong(access, whoMayStart);
  const asked = new Set<number>();
  const withSubIssue = new Set<number>();
  for (const question of tree.questions()) {
    const task = await app.runtime.records.get<Posted<Ref>>(postsScope(tree.id), taskKey(question.id));
    if (task?.ref && question.kind !== "ask") withSubIssue.add(question.id);
    const named = await namedFor(app.runtime, repo, tree, question);
    // A starter who has since lost their access has lost their say too.
    if (sameName(named ?? (hasAuthority ? starterOf(tree) : undefined), login)) asked.add(question.id);
  }
  return {
    tree,
    node,
    key,
    by: personOf(login),
    hasAuthority,
    mayAnswerAny: isAmong(access, whoMayAnswer),
    isAsked: ({ id }) => asked.has(id),
    isElsewhere: ({ id }) => node.id === ROOT && withSubIssue.has(id),
    objection: (question) => objectionTo(access, question),
  };
}
