import * as z from "zod";
import type { StoredEvent } from "../runtime/surface.ts";
import { refOf } from "./app.ts";
import type { RepoRef } from "./client.ts";
import { placeOf } from "./home.ts";
import { OPTIONS_MARKER } from "./wording.ts";

/** An issue as the person who acted on it saw it. */
interface IssueText {
  title: string;
  body: string;
}

interface OnIssue {
  repo: RepoRef;
  number: number;
}

interface ByPerson extends OnIssue {
  login: string;
  at: number;
  /** Absent when the webhook was missed. */
  seen?: IssueText;
}

/** What happened on GitHub, whether a webhook told of it or catching up found it. */
export type Event =
  | ({ kind: "labeled"; labels: string[] } & ByPerson)
  | ({ kind: "comment"; id: number; body: string; isOnPull?: boolean } & ByPerson)
  | ({ kind: "ticked"; id: number; body: string; author?: string } & ByPerson)
  | ({ kind: "review"; id: number; body: string; requestsChanges: boolean } & ByPerson)
  | { kind: "run-failed"; repo: RepoRef; id: number; name: string; branch: string; commit: string }
  | ({ kind: "gesture"; action: string } & ByPerson)
  | ({ kind: "comment-deleted"; id: number } & OnIssue)
  | ({ kind: "issue-gone"; action: "deleted" | "transferred" } & OnIssue)
  | { kind: "renamed"; repo: RepoRef }
  | { kind: "access-lost"; installation: number; repositories?: number[]; reason: string };

export type EventOf<Kind> = Extract<Event, { kind: Kind }>;

export const GESTURES = ["closed", "reopened", "unlabeled", "locked", "unlocked"];

/** A comment or a review has the same id however it arrives. Other events are told apart when they are handled. */
export function stored(event: Event, id: string): StoredEvent {
  return {
    id: event.kind === "comment" || event.kind === "review" ? `${event.kind} ${event.id}` : id,
    stream: "number" in event ? placeOf(event.repo, event.number) : "branch" in event ? event.branch : "repositories",
    payload: event,
  };
}

const time = z.string().transform(Date.parse);
const text = z
  .string()
  .nullish()
  .transform((value) => value ?? "");
const user = z.object({ login: z.string(), type: z.string().optional() });
const named = z.object({ name: z.string() });
const onInstallation = z.object({ action: z.string(), installation: z.object({ id: z.number() }) });
const onRepository = onInstallation.extend({
  repository: z.object({ id: z.number(), full_name: z.string(), private: z.boolean() }),
});
const onIssue = onRepository.extend({
  sender: user,
  label: named.optional(),
  changes: z.object({ old_issue: z.object({}).optional() }).optional(),
  issue: z.object({
    number: z.number(),
    title: z.string(),
    body: text,
    labels: z.array(named).default([]),
    updated_at: time,
    pull_request: z.object({}).optional(),
  }),
  comment: z.object({ id: z.number(), body: text, user: user.nullable(), created_at: time }).optional(),
});
const onReview = onRepository.extend({
  pull_request: z.object({ number: z.number() }),
  review: z.object({ id: z.number(), body: text, state: z.string(), user: user.nullable(), submitted_at: text }),
});
const onRun = onRepository.extend({
  workflow_run: z.object({
    id: z.number(),
    name: text,
    conclusion: text,
    head_branch: text,
    head_sha: z.string(),
    head_repository: z.object({ id: z.number() }).nullish(),
  }),
});
const onRepositories = onInstallation.extend({ repositories_removed: z.array(z.object({ id: z.number() })) });

export function isPerson(actor: { type?: string } | null | undefined): actor is NonNullable<typeof actor> {
  return !!actor && actor.type !== "Bot";
}

export function hasTick(body: string): boolean {
  return /^- \[x\]/im.test(body.split(OPTIONS_MARKER)[1] ?? "");
}

/** Nothing, for a webhook that cannot matter. */
export function fromWebhook(name: string, payload: unknown): Event | undefined {
  if (name === "issues" || name === "issue_comment") return fromIssue(onIssue.parse(payload));
  if (name === "pull_request_review") return fromReview(onReview.parse(payload));
  if (name === "workflow_run") return fromRun(onRun.parse(payload));
  if (name === "repository") {
    const { action, repository, installation } = onRepository.parse(payload);
    if (action === "renamed" || action === "transferred") {
      return { kind: "renamed", repo: refOf(repository, installation.id) };
    }
    if (action !== "archived" && action !== "deleted") return undefined;
    const reason = `The repository was ${action}.`;
    return { kind: "access-lost", installation: installation.id, repositories: [repository.id], reason };
  }
  if (name === "installation") {
    const { action, installation } = onInstallation.parse(payload);
    if (action !== "deleted" && action !== "suspend") return undefined;
    return { kind: "access-lost", installation: installation.id, reason: "The app was uninstalled or suspended." };
  }
  if (name !== "installation_repositories") return undefined;
  const { installation, repositories_removed: removed } = onRepositories.parse(payload);
  const reason = "The app was removed from the repository.";
  if (removed.length === 0) return undefined;
  return { kind: "access-lost", installation: installation.id, repositories: removed.map(({ id }) => id), reason };
}

function fromReview(payload: z.infer<typeof onReview>): Event | undefined {
  const { id, body, state, user, submitted_at } = payload.review;
  if (payload.action !== "submitted" || !isPerson(user)) return undefined;
  const where = { repo: refOf(payload.repository, payload.installation.id), number: payload.pull_request.number };
  const act = { ...where, login: user.login, at: Date.parse(submitted_at) };
  return { kind: "review", ...act, id, body, requestsChanges: state === "changes_requested" };
}

function fromRun({ action, repository, installation, workflow_run: run }: z.infer<typeof onRun>): Event | undefined {
  const { id, name, conclusion, head_branch: branch, head_sha: commit } = run;
  // Anyone can give a branch in their fork the name of one of Cord's.
  if (action !== "completed" || conclusion !== "failure" || run.head_repository?.id !== repository.id) return undefined;
  return { kind: "run-failed", repo: refOf(repository, installation.id), id, name, branch, commit };
}

function fromIssue(payload: z.infer<typeof onIssue>): Event | undefined {
  const { action, issue, comment, sender, label } = payload;
  const isOnPull = issue.pull_request !== undefined;
  if (isOnPull && !comment) return undefined;
  const where = { repo: refOf(payload.repository, payload.installation.id), number: issue.number };
  const act = { ...where, login: sender.login, at: issue.updated_at };
  if (!comment && (action === "deleted" || action === "transferred")) return { kind: "issue-gone", action, ...where };
  if (!isPerson(sender)) return undefined;
  const seen = { title: issue.title, body: issue.body };

  if (comment) {
    const { id, body } = comment;
    if (action === "created") return { kind: "comment", ...act, id, body, at: comment.created_at, seen, isOnPull };
    const author = comment.user?.login;
    if (isPerson(comment.user)) return undefined;
    if (action === "deleted") return { kind: "comment-deleted", ...where, id };
    return action === "edited" && hasTick(body) ? { kind: "ticked", ...act, id, body, author } : undefined;
  }
  if (GESTURES.includes(action)) return { kind: "gesture", ...act, action };
  // A transferred issue is announced as opened, with the labels that it had before.
  const isNew = action === "opened" && !payload.changes?.old_issue;
  const labels = isNew ? issue.labels : action === "labeled" && label ? [label] : [];
  return labels.length > 0 ? { kind: "labeled", ...act, labels: labels.map(({ name }) => name), seen } : undefined;
}
