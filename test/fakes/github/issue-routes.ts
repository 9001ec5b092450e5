import * as act from "./actions.ts";
import { type Call, created, needing, page, Reply, reaches, sorted } from "./call.ts";
import * as view from "./views.ts";
import { type Comment, found, type Issue, invalid, liveIssues, type Post, Refusal, same } from "./world.ts";

const show = (call: Call, issue = call.issue) => view.issue(call.world, issue, call.accept);
const showAll = (call: Call, issues: Issue[]) => page(call, issues, (issue) => show(call, issue));
const showComment = (call: Call, comment: Comment) => view.comment(call.world, comment, call.accept);
const names = (labels: any[] = []) => labels.map((label) => label.name ?? label);
const allComments = ({ repo }: Call) => liveIssues(repo).flatMap(({ comments }) => comments);
const commentOf = (call: Call) => found(allComments(call).find(({ id }) => id === call.params.comment_id));
const labelNamed = ({ repo }: Call, name: string) => repo.labels.find((label) => same(label.name, name));

function issueWithId({ world, token }: Call, id: number) {
  const issues = world.repos.filter((repo) => reaches(token, repo)).flatMap(liveIssues);
  return found(issues.find((issue) => issue.id === id));
}

function since<T extends Post>({ query }: Call, posts: T[]) {
  const from = query.since ? Date.parse(query.since) : 0;
  if (Number.isNaN(from)) invalid("The since parameter needs to be in ISO 8601 format");
  return posts.filter(({ updatedAt }) => updatedAt >= from);
}

function listIssues(call: Call) {
  const { state = "open", labels, creator, assignee, sort, direction = "desc", ...rest } = call.query;
  const unsupported = act.without(Object.keys(rest), ["since", "page", "per_page"]);
  if (unsupported.length) throw new Error(`the fake cannot filter by ${unsupported}`);
  const assigned = ({ assignees }: Issue) =>
    ({ none: !assignees.length, "*": assignees.length > 0 })[assignee] ?? !act.without([assignee], assignees).length;
  const issues = since(call, liveIssues(call.repo)).filter(
    (issue) =>
      [issue.state, "all"].includes(state) &&
      (!labels || act.without(labels.split(","), issue.labels).length === 0) &&
      (!creator || same(creator, issue.author)) &&
      (!assignee || assigned(issue)),
  );
  return showAll(call, sorted(issues, sort, direction));
}

function createIssue(call: Call) {
  const { title, body, labels, assignee, assignees = assignee ? [assignee] : [], parent_issue_id } = call.body;
  // A server without sub-issues ignores the field, as GitHub does with any that it does not know.
  const parent = parent_issue_id && call.world.settings.subIssues ? issueWithId(call, parent_issue_id) : undefined;
  if (parent) act.checkRoomBelow(parent);
  const issue = act.openIssue(call, call.repo, { title: String(title), body, labels: names(labels), assignees });
  if (parent) act.setParent(call, issue, parent);
  return created(show(call, issue));
}

function updateIssue(call: Call) {
  const { issue, body } = call;
  act.checkAssignees(call.repo, body.assignees ?? []);
  act.editIssue(call, issue, { title: body.title?.toString(), body: body.body });
  if (body.labels) act.setLabels(call, issue, names(body.labels));
  if (body.assignees) act.setAssignees(call, issue, body.assignees);
  if (body.state) act.setState(call, issue, body.state, body.state_reason);
  return show(call);
}

function relabel(call: Call, labels: string[]) {
  act.setLabels(call, call.issue, labels);
  return show(call).labels;
}

function react(call: Call, post: Post) {
  const { world, login, body } = call;
  const existing = post.reactions.find(({ user, content }) => user === login && content === body.content);
  if (existing) return view.reaction(world, existing);
  post.reactions.push({ id: world.nextId(), user: login, content: body.content, createdAt: world.now() });
  return created(view.reaction(world, post.reactions.at(-1)!));
}

function unreact({ params }: Call, { reactions }: Post) {
  reactions.splice(reactions.indexOf(found(reactions.find(({ id }) => id === params.reaction_id))), 1);
}

function listReactions(call: Call, post: Post) {
  const reactions = post.reactions.filter(({ content }) => content === (call.query.content ?? content));
  return page(call, reactions, (reaction) => view.reaction(call.world, reaction));
}

const handlers: Record<string, (call: Call) => unknown> = {
  "issues/list-for-repo": listIssues,
  "issues/create": createIssue,
  "issues/get": show,
  "issues/update": updateIssue,
  "issues/lock": (call) => act.setLocked(call, call.issue, true),
  "issues/unlock": (call) => act.setLocked(call, call.issue, false),

  "issues/create-comment": (call) => created(showComment(call, act.addComment(call, call.issue, call.body.body))),
  "issues/get-comment": (call) => showComment(call, commentOf(call)),
  "issues/update-comment": (call) => showComment(call, act.editComment(call, commentOf(call), call.body.body)),
  "issues/delete-comment": (call) => act.deleteComment(call, commentOf(call)),
  "issues/list-comments": (call) => page(call, since(call, call.issue.comments), (item) => showComment(call, item)),
  "issues/list-comments-for-repo": (call) => {
    const { sort, direction = "desc" } = call.query;
    const comments = sorted(since(call, allComments(call)), sort, sort ? direction : "asc");
    return page(call, comments, (comment) => showComment(call, comment));
  },

  "issues/list-events": (call) => page(call, call.issue.events, (event) => view.event(call.world, event)),
  "issues/list-events-for-repo": (call) => {
    const events = liveIssues(call.repo).flatMap((issue) => issue.events.map((event) => ({ event, issue })));
    events.sort((a, b) => b.event.id - a.event.id);
    return page(call, events, ({ event, issue }) => ({ ...view.event(call.world, event), issue: show(call, issue) }));
  },

  "issues/list-labels-for-repo": (call) => page(call, call.repo.labels, view.label),
  "issues/get-label": (call) => view.label(found(labelNamed(call, call.params.name))),
  "issues/create-label": (call) => {
    const { name, color = "ededed", description = "" } = call.body;
    if (labelNamed(call, name)) invalid("name already exists", "already_exists");
    if (!/^[\da-f]{6}$/i.test(color) || description.length > 100) invalid("color or description", "invalid");
    return created(view.label(Object.assign(act.ensureLabel(call.world, call.repo, name), call.body)));
  },
  "issues/list-labels-on-issue": (call) => page(call, show(call).labels),
  "issues/add-labels": (call) => relabel(call, [...call.issue.labels, ...names(call.body.labels)]),
  "issues/set-labels": (call) => relabel(call, names(call.body.labels)),
  "issues/remove-label": (call) => {
    const kept = act.without(call.issue.labels, [call.params.name]);
    if (kept.length === call.issue.labels.length) throw new Refusal(404, "Label does not exist");
    return relabel(call, kept);
  },

  "issues/check-user-can-be-assigned": ({ repo, params }) =>
    found(act.assignable(repo, params.assignee)) && new Reply(204),
  "issues/add-assignees": (call) => {
    const accepted = names(call.body.assignees).filter((login) => act.assignable(call.repo, login));
    act.setAssignees(call, call.issue, [...call.issue.assignees, ...accepted]);
    return created(show(call));
  },
  "issues/remove-assignees": (call) => {
    act.setAssignees(call, call.issue, act.without(call.issue.assignees, call.body.assignees ?? []));
    return show(call);
  },

  "reactions/create-for-issue": (call) => react(call, call.issue),
  "reactions/create-for-issue-comment": (call) => react(call, commentOf(call)),
  "reactions/list-for-issue": (call) => listReactions(call, call.issue),
  "reactions/list-for-issue-comment": (call) => listReactions(call, commentOf(call)),
  "reactions/delete-for-issue": (call) => unreact(call, call.issue),
  "reactions/delete-for-issue-comment": (call) => unreact(call, commentOf(call)),

  "issues/get-parent": (call) => show(call, found(call.issue.parent)),
  "issues/list-sub-issues": (call) => showAll(call, call.issue.children),
  "issues/add-sub-issue": (call) => {
    const child = issueWithId(call, call.body.sub_issue_id);
    if (child.parent === call.issue) invalid("Issue may not contain duplicate sub-issues");
    if (child.parent && !call.body.replace_parent) invalid("Sub issue may only have one parent");
    act.setParent(call, child, call.issue);
    return created(show(call));
  },
  "issues/remove-sub-issue": (call) => {
    act.setParent(call, found(call.issue.children.find(({ id }) => id === call.body.sub_issue_id)), undefined);
    return show(call);
  },
  "issues/list-dependencies-blocked-by": (call) => showAll(call, call.issue.blockedBy),
  "issues/list-dependencies-blocking": (call) => showAll(call, act.blocking(call.world, call.issue)),
  "issues/add-blocked-by-dependency": (call) => {
    act.setBlocked(call, call.issue, issueWithId(call, call.body.issue_id), "added");
    return created(show(call));
  },
  "issues/remove-dependency-blocked-by": (call) => {
    const blocker = found(call.issue.blockedBy.find(({ id }) => id === call.params.issue_id));
    act.setBlocked(call, call.issue, blocker, "removed");
    return show(call);
  },
};

export const issueRoutes = needing("issues", handlers);
