// State as GitHub's JSON, for replies and webhooks alike.
import { marked } from "marked";
import type * as State from "./world.ts";
import { APP, fullName, memberOf, type World } from "./world.ts";

export const time = (ms?: number) => (ms === undefined ? null : new Date(ms).toISOString().replace(/\.\d+Z/, "Z"));
export const apiUrl = (world: World, repo: State.Repo) => `${world.settings.url}/repos/${fullName(repo)}`;
export const webUrl = (world: World, repo: State.Repo) => `${world.settings.url}/${fullName(repo)}`;
export const issueUrl = (world: World, { repo, number }: State.Issue) => `${apiUrl(world, repo)}/issues/${number}`;
const issuePage = (world: World, { repo, pull, number }: State.Issue) =>
  `${webUrl(world, repo)}/${pull ? "pull" : "issues"}/${number}`;
const association = (repo: State.Repo, login: string) => memberOf(repo, login).association ?? "NONE";

export function user(world: World, login: string, type = login.endsWith("[bot]") ? "Bot" : "User") {
  const id = world.userId(login);
  return { login, id, node_id: `U_${id}`, type, site_admin: false, html_url: `${world.settings.url}/${login}` };
}

export function app({ settings: { url, permissions, events } }: World) {
  const { id, slug, clientId } = APP;
  return { id, slug, client_id: clientId, name: "Cord", html_url: `${url}/apps/${slug}`, permissions, events };
}

export function installation(world: World, { id, account, createdAt }: State.Installation) {
  const { permissions, events } = world.settings;
  return {
    id,
    account: user(world, account, "Organization"),
    app_id: APP.id,
    app_slug: APP.slug,
    target_type: "Organization",
    repository_selection: "all",
    permissions,
    events,
    created_at: time(createdAt),
    suspended_at: null,
  };
}

export const repository = (world: World, repo: State.Repo) => ({
  id: repo.id,
  node_id: `R_${repo.id}`,
  name: repo.name,
  full_name: fullName(repo),
  owner: user(world, repo.owner, "Organization"),
  private: repo.private,
  visibility: repo.private ? "private" : "public",
  archived: repo.archived,
  fork: false,
  has_issues: true,
  description: null,
  default_branch: repo.defaultBranch,
  url: apiUrl(world, repo),
  html_url: webUrl(world, repo),
});

export const label = (stored: State.Label) => ({ ...stored, node_id: `LA_${stored.id}`, default: false });

export const reaction = (world: World, { id, content, user: login, createdAt }: State.Reaction) => ({
  id,
  content,
  user: user(world, login),
  created_at: time(createdAt),
});

/** Rendering swaps the links of uploaded images, but not of other files, for signed ones. */
function html(world: World, body: string) {
  return marked
    .parse(body, { async: false })
    .replace(/[^"\s>]+(\/user-attachments\/assets\/([\w-]+))/g, (url, path, id) => {
      const file = world.attachments.get(path);
      return file ? world.signedUrl(`1-${id}.${file.type.split("/")[1]}`, file.bytes, file.type) : url;
    });
}

const post = (world: World, repo: State.Repo, stored: State.Post, accept: string) => ({
  id: stored.id,
  user: user(world, stored.author),
  author_association: association(repo, stored.author),
  created_at: time(stored.createdAt),
  updated_at: time(stored.updatedAt),
  performed_via_github_app: stored.author === APP.bot ? app(world) : null,
  reactions: { total_count: stored.reactions.length },
  ...(!/\.html\b/.test(accept) && { body: stored.body || null }),
  ...(/\.(html|full)\b/.test(accept) && { body_html: html(world, stored.body) }),
});

export function issue(world: World, stored: State.Issue, accept = "") {
  const { repo, number, children, parent } = stored;
  const url = issueUrl(world, stored);
  const assignees = stored.assignees.map((login) => user(world, login));
  const completed = children.filter(({ state }) => state === "closed").length;
  return {
    ...post(world, repo, stored, accept),
    node_id: `I_${stored.id}`,
    number,
    title: stored.title,
    state: stored.state,
    state_reason: stored.stateReason,
    closed_at: time(stored.closedAt),
    closed_by: stored.closedBy ? user(world, stored.closedBy) : null,
    locked: stored.locked,
    active_lock_reason: null,
    milestone: null,
    draft: stored.pull?.draft ?? false,
    labels: repo.labels.filter(({ name }) => stored.labels.includes(name)).map(label),
    assignee: assignees[0] ?? null,
    assignees,
    comments: stored.comments.length,
    url,
    repository_url: apiUrl(world, repo),
    labels_url: `${url}/labels{/name}`,
    comments_url: `${url}/comments`,
    events_url: `${url}/events`,
    timeline_url: `${url}/timeline`,
    html_url: issuePage(world, stored),
    ...(stored.pull && {
      pull_request: { url: `${apiUrl(world, repo)}/pulls/${number}`, html_url: issuePage(world, stored) },
    }),
    ...(world.settings.subIssues && {
      parent_issue_url: parent && issueUrl(world, parent),
      sub_issues_summary: {
        total: children.length,
        completed,
        percent_completed: Math.floor((100 * completed) / (children.length || 1)),
      },
    }),
  };
}

export const comment = (world: World, stored: State.Comment, accept = "") => ({
  ...post(world, stored.issue.repo, stored, accept),
  node_id: `IC_${stored.id}`,
  url: `${apiUrl(world, stored.issue.repo)}/issues/comments/${stored.id}`,
  html_url: `${issuePage(world, stored.issue)}#issuecomment-${stored.id}`,
  issue_url: issueUrl(world, stored.issue),
});

export const event = (world: World, { id, event, actor, at, details }: State.IssueEvent) => ({
  id,
  event,
  actor: user(world, actor),
  created_at: time(at),
  ...details,
});

export function pull(world: World, stored: State.Issue) {
  const { id, head, headSha, base } = stored.pull!;
  const { repo } = stored;
  const { pull_request, ...shared } = issue(world, stored);
  const side = (ref, sha) => ({ ref, sha, label: `${repo.owner}:${ref}`, repo: repository(world, repo) });
  return {
    ...shared,
    ...pull_request,
    id,
    node_id: `PR_${id}`,
    issue_url: shared.url,
    head: side(head, headSha),
    base: side(base, repo.git.resolve(base)?.sha),
    merged: false,
    merged_at: null,
  };
}

export const review = (world: World, on: State.Issue, stored: State.Review) => ({
  id: stored.id,
  node_id: `PRR_${stored.id}`,
  user: user(world, stored.author),
  author_association: association(on.repo, stored.author),
  body: stored.body,
  state: stored.state,
  commit_id: stored.commit,
  submitted_at: time(stored.at),
  html_url: `${issuePage(world, on)}#pullrequestreview-${stored.id}`,
});

export const reviewComments = (world: World, stored: State.Review) =>
  stored.comments.map((remark) => ({
    ...remark,
    side: "RIGHT",
    pull_request_review_id: stored.id,
    user: user(world, stored.author),
    commit_id: stored.commit,
    created_at: time(stored.at),
    updated_at: time(stored.at),
  }));

export const run = (world: World, repo: State.Repo, stored: State.Run) => ({
  id: stored.id,
  name: stored.name,
  event: "push",
  status: "completed",
  conclusion: stored.jobs.find(({ conclusion }) => conclusion !== "success")?.conclusion ?? "success",
  head_branch: stored.branch,
  head_sha: stored.sha,
  run_number: repo.runs.indexOf(stored) + 1,
  run_attempt: 1,
  actor: user(world, stored.actor),
  created_at: time(stored.at),
  updated_at: time(stored.at),
  html_url: `${webUrl(world, repo)}/actions/runs/${stored.id}`,
  repository: repository(world, repo),
  head_repository: repository(world, repo),
  pull_requests: repo.issues
    .filter((candidate) => candidate.state === "open" && candidate.pull?.head === stored.branch)
    .map((candidate) => pull(world, candidate))
    .map(({ id, number, url, head, base }) => ({ id, number, url, head, base })),
});
