// Changes that people and the app both make, with the events and webhooks that follow from them.
import * as view from "./views.ts";
import type { Comment, Issue, Post, Pull, Repo, World } from "./world.ts";
import { APP, canWrite, invalid, memberOf, Refusal, same } from "./world.ts";

export type Actor = { world: World; login: string };

export function announce({ world, login }: Actor, repo: Repo, event: string, payload: object) {
  if (repo.installation.removed || !world.settings.events.includes(event)) return;
  const repository = view.repository(world, repo);
  const installation = { id: repo.installation.id, node_id: `IN_${repo.installation.id}` };
  world.outbox.push({ event, payload: { ...payload, repository, sender: view.user(world, login), installation } });
}

export function announceIssue(actor: Actor, issue: Issue, action: string, extra = {}) {
  const { world } = actor;
  const subject = issue.pull
    ? { number: issue.number, pull_request: view.pull(world, issue) }
    : { issue: view.issue(world, issue) };
  announce(actor, issue.repo, issue.pull ? "pull_request" : "issues", { action, ...subject, ...extra });
}

function record({ world, login }: Actor, issue: Issue, event: string, details = {}) {
  issue.updatedAt = world.now();
  issue.events.push({ id: world.nextId(), event, actor: login, at: world.now(), details });
}

function checkLength(field: string, text: string, limit: number) {
  if (text.length > limit && [...text].length > limit) invalid(`${field} is too long (maximum is ${limit} characters)`);
}

function checkText(field: "title" | "body", text: string) {
  if (!text.trim()) invalid(`${field} cannot be blank`);
  checkLength(field, text, field === "title" ? 256 : 65_536);
}

function newPost({ world, login }: Actor, body: string): Post {
  return { id: world.nextId(), author: login, body, createdAt: world.now(), updatedAt: world.now(), reactions: [] };
}

function rewrite({ world, login }: Actor, post: Post, body: string) {
  const from = post.body;
  Object.assign(post, { body, updatedAt: world.now(), lastEdit: { editor: login, at: world.now() } });
  return { body: { from } };
}

export function ensureLabel(world: World, repo: Repo, name: string) {
  checkLength("name", name, 50);
  if (!repo.labels.some((label) => same(label.name, name)))
    repo.labels.push({ id: world.nextId(), name, color: "ededed", description: null });
  return repo.labels.find((label) => same(label.name, name))!;
}

export const assignable = (repo: Repo, login: string) =>
  Object.keys(repo.members).some((name) => same(name, login)) && memberOf(repo, login).role !== "none";

export type Draft = { title: string; body?: string | null; labels?: string[]; assignees?: string[]; pull?: Pull };

export function openIssue(actor: Actor, repo: Repo, { title, body, labels = [], assignees = [], pull }: Draft) {
  checkText("title", title);
  checkLength("body", body ?? "", 65_536);
  checkAssignees(repo, assignees);
  const stored = [...new Set(labels.map((name) => ensureLabel(actor.world, repo, name)))];
  const issue: Issue = {
    ...newPost(actor, body ?? ""),
    repo,
    number: repo.issues.length + 1,
    title,
    state: "open",
    stateReason: null,
    locked: false,
    labels: stored.map(({ name }) => name),
    assignees: [...assignees],
    comments: [],
    events: [],
    children: [],
    blockedBy: [],
    pull,
  };
  repo.issues.push(issue);
  announceIssue(actor, issue, "opened");
  for (const name of issue.labels) tellOfLabel(actor, issue, "labeled", name);
  for (const login of assignees) tellOfAssignee(actor, issue, "assigned", login);
  return issue;
}

function tellOfLabel(actor: Actor, issue: Issue, action: string, name: string) {
  const label = ensureLabel(actor.world, issue.repo, name);
  record(actor, issue, action, { label: { name, color: label.color } });
  announceIssue(actor, issue, action, { label: view.label(label) });
}

function tellOfAssignee(actor: Actor, issue: Issue, action: string, login: string) {
  const details = { assignee: view.user(actor.world, login) };
  record(actor, issue, action, details);
  announceIssue(actor, issue, action, details);
}

export function checkAssignees(repo: Repo, logins: string[]) {
  for (const login of logins) if (!assignable(repo, login)) invalid(`assignees ${login} cannot be assigned`, "invalid");
}

export const without = (names: string[], others: string[]) =>
  names.filter((name) => !others.some((other) => same(name, other)));

export function setLabels(actor: Actor, issue: Issue, names: string[]) {
  const before = issue.labels;
  issue.labels = [...new Set(names.map((name) => ensureLabel(actor.world, issue.repo, name).name))];
  for (const name of without(before, issue.labels)) tellOfLabel(actor, issue, "unlabeled", name);
  for (const name of without(issue.labels, before)) tellOfLabel(actor, issue, "labeled", name);
}

export function setAssignees(actor: Actor, issue: Issue, logins: string[]) {
  const before = issue.assignees;
  issue.assignees = [...new Set(logins)];
  for (const login of without(before, logins)) tellOfAssignee(actor, issue, "unassigned", login);
  for (const login of without(issue.assignees, before)) tellOfAssignee(actor, issue, "assigned", login);
}

export function editIssue(actor: Actor, issue: Issue, { title = issue.title, body = issue.body }: Partial<Draft>) {
  checkText("title", title);
  checkLength("body", body ?? "", 65_536);
  const changes: any = (body ?? "") === issue.body ? {} : rewrite(actor, issue, body ?? "");
  if (title !== issue.title) {
    changes.title = { from: issue.title };
    record(actor, issue, "renamed", { rename: { from: issue.title, to: title } });
    issue.title = title;
  }
  if (changes.title || changes.body) announceIssue(actor, issue, "edited", { changes });
}

export function setState(actor: Actor, issue: Issue, state: Issue["state"], reason?: string | null) {
  if (state === issue.state) return;
  const closing = state === "closed";
  issue.state = state;
  issue.stateReason = closing ? (reason ?? "completed") : "reopened";
  issue.closedAt = closing ? actor.world.now() : undefined;
  issue.closedBy = closing ? actor.login : undefined;
  record(actor, issue, closing ? "closed" : "reopened", { state_reason: issue.stateReason });
  announceIssue(actor, issue, closing ? "closed" : "reopened");
}

export function setLocked(actor: Actor, issue: Issue, locked: boolean) {
  issue.locked = locked;
  record(actor, issue, locked ? "locked" : "unlocked");
  announceIssue(actor, issue, locked ? "locked" : "unlocked");
}

function announceComment(actor: Actor, comment: Comment, action: string, extra = {}) {
  const { world } = actor;
  comment.issue.updatedAt = world.now();
  const payload = { action, issue: view.issue(world, comment.issue), comment: view.comment(world, comment), ...extra };
  announce(actor, comment.issue.repo, "issue_comment", payload);
}

export function addComment(actor: Actor, issue: Issue, body: string) {
  if (issue.locked && !canWrite(issue.repo, actor.login))
    throw new Refusal(403, "Unable to create comment because issue is locked.");
  checkText("body", body);
  const comment = { ...newPost(actor, body), issue };
  issue.comments.push(comment);
  announceComment(actor, comment, "created");
  return comment;
}

export function editComment(actor: Actor, comment: Comment, body: string) {
  checkText("body", body);
  if (body !== comment.body) announceComment(actor, comment, "edited", { changes: rewrite(actor, comment, body) });
  return comment;
}

export function deleteComment(actor: Actor, comment: Comment) {
  comment.issue.comments = comment.issue.comments.filter((other) => other !== comment);
  announceComment(actor, comment, "deleted");
}

const lineage = (issue?: Issue): Issue[] => (issue ? [issue, ...lineage(issue.parent)] : []);
const height = (issue: Issue): number => 1 + Math.max(0, ...issue.children.map(height));

export function checkRoomBelow(parent: Issue, levels = 1) {
  if (parent.pull) invalid("Parent may only be an issue");
  if (parent.children.length >= 100) invalid("Parent cannot have more than 100 sub-issues");
  if (lineage(parent).length + levels > 8) invalid("You can't add more than 7 layers of sub-issues");
}

/** Moves an issue under a parent, or from under its parent. Linking leaves `updated_at` alone. */
export function setParent(actor: Actor, child: Issue, parent: Issue | undefined) {
  if (parent) checkRoomBelow(parent, height(child));
  if (lineage(parent).includes(child)) invalid("Sub issue may not create a circular reference");
  if (parent && parent.repo.owner !== child.repo.owner) invalid("Sub issue must have the same owner as the parent");
  const tell = (other: Issue, change: string) => {
    const [parent_issue, sub_issue] = [other, child].map((issue) => view.issue(actor.world, issue));
    const payload = { parent_issue_id: other.id, parent_issue, sub_issue_id: child.id, sub_issue };
    announce(actor, other.repo, "sub_issues", { action: `sub_issue_${change}`, ...payload });
    announce(actor, child.repo, "sub_issues", { action: `parent_issue_${change}`, ...payload });
  };
  const former = child.parent;
  child.parent = parent;
  former?.children.splice(former.children.indexOf(child), 1);
  parent?.children.push(child);
  if (former) tell(former, "removed");
  if (parent) tell(parent, "added");
}

export const blocking = (world: World, issue: Issue) =>
  world.repos.flatMap(({ issues }) => issues).filter(({ blockedBy }) => blockedBy.includes(issue));

export function setBlocked(actor: Actor, issue: Issue, blocker: Issue, change: "added" | "removed") {
  if (change === "added") {
    const upstream = new Set([blocker]);
    for (const { blockedBy } of upstream) for (const next of blockedBy) upstream.add(next);
    if (upstream.has(issue)) invalid("This dependency would create a cycle");
    if (issue.blockedBy.includes(blocker)) invalid("Target issue has already been taken");
    if (Math.max(issue.blockedBy.length, blocking(actor.world, blocker).length) >= 50) invalid("Too many dependencies");
    issue.blockedBy.push(blocker);
  } else issue.blockedBy = issue.blockedBy.filter((other) => other !== blocker);
  const [blocked_issue, blocking_issue] = [issue, blocker].map((side) => view.issue(actor.world, side));
  const payload = { blocked_issue_id: issue.id, blocked_issue, blocking_issue_id: blocker.id, blocking_issue };
  announce(actor, issue.repo, "issue_dependencies", { action: `blocked_by_${change}`, ...payload });
  announce(actor, blocker.repo, "issue_dependencies", { action: `blocking_${change}`, ...payload });
}

export function openPull(actor: Actor, repo: Repo, draft: Draft & { head: string; base: string; draft?: boolean }) {
  const { base } = draft;
  if (draft.draft && repo.lacksDrafts) invalid("Draft pull requests are not supported in this repository.");
  const head = draft.head.replace(`${repo.owner}:`, "");
  const [from, to] = [head, base].map(
    (branch) => repo.git.resolve(`heads/${branch}`) ?? invalid(`No branch ${branch}`),
  );
  if (repo.issues.some(({ state, pull }) => state === "open" && pull?.head === head && pull.base === base))
    invalid(`A pull request already exists for ${repo.owner}:${head}.`);
  if (repo.git.history(to!).includes(from!)) invalid(`No commits between ${base} and ${head}`);
  const pull = { id: actor.world.nextId(), head, headSha: from!.sha, base, draft: draft.draft ?? false, reviews: [] };
  return openIssue(actor, repo, { title: draft.title, body: draft.body, pull });
}

export function moveRef(actor: Actor, repo: Repo, ref: string, after: string) {
  const before = repo.git.refs.get(ref);
  if (actor.login === APP.bot && actor.world.settings.permissions.workflows !== "write") {
    const { files } = repo.git.compare(repo.git.resolve(before ?? repo.defaultBranch)!, repo.git.resolve(after)!);
    if (files.some(({ filename }) => filename.startsWith(".github/workflows/")))
      throw new Refusal(403, "Resource not accessible by integration");
  }
  repo.git.refs.set(ref, after);
  const head_commit = { id: after, message: repo.git.resolve(after)!.message };
  announce(actor, repo, "push", {
    ref: `refs/${ref}`,
    before: before ?? "0".repeat(40),
    after,
    created: !before,
    deleted: false,
    commits: [head_commit],
    head_commit,
    pusher: { name: actor.login },
  });
  for (const issue of repo.issues) {
    if (!issue.pull || issue.state !== "open" || `heads/${issue.pull.head}` !== ref) continue;
    issue.pull.headSha = after;
    issue.updatedAt = actor.world.now();
    announceIssue(actor, issue, "synchronize", { before, after });
  }
}
