import { ToolError } from "../runtime/tool.ts";
import { cleanIncoming, cleanPlain } from "../text/clean.ts";
import { cut } from "../tree/view.ts";
import type { Repo } from "./client.ts";
import { type Issue, isIn, issueIn, labelsOf, SPARINGLY } from "./reach.ts";

const PAGE_CHARS = 40_000;
const ISSUES_PER_PAGE = 100;
const ENTRY_CHARS = 540;
/** A body must be cleaned whole before it is cut, which is too dear for a list of long ones. */
const MAX_EXCERPTED_CHARS = 10_000;
const COMMITS_PER_PAGE = 50;

/** `note` is Cord's own, and `data` is what people wrote. */
export interface Reading {
  data: string;
  note: string;
}

type Listed = Pick<Issue, "number" | "title" | "state" | "comments" | "created_at" | "updated_at" | "repository_url"> &
  Parameters<typeof labelsOf>[0] & { body?: string | null; user: { login: string } | null; pull_request?: object };

function isSubIssue({ user, body }: Listed, bot: string): boolean {
  return user?.login === bot && /<!-- cord \S+ task:\d+ -->\s*$/.test(body ?? "");
}

function headline(issue: Listed): string {
  const facts = [
    `${issue.state} ${issue.pull_request ? "pull request" : "issue"} by ${issue.user?.login}`,
    `opened ${issue.created_at.slice(0, 10)}`,
    `updated ${issue.updated_at.slice(0, 10)}`,
    `${issue.comments} comments`,
    `labels: ${labelsOf(issue).join(", ") || "none"}`,
  ];
  return `#${issue.number} ${issue.title} (${facts.join("; ")})`;
}

function nextPage(hasMore: boolean, page: number): string {
  return hasMore ? `There is more: ask for page ${page + 1}.` : "This is the last page.";
}

function hasNext({ headers }: { headers: { link?: string } }): boolean {
  return headers.link?.includes('rel="next"') ?? false;
}

export async function searchIssues(repo: Repo, bot: string, query: string, page: number): Promise<Reading> {
  // Even with the results filtered, a wider search would tell by its paging what other repositories hold.
  if (/\b(?:repo|org|user|owner):\S/i.test(query) || /\bOR\b/.test(query)) {
    throw new ToolError("Leave out repo:, org:, user: and OR. Make one search for each repository or alternative.");
  }
  const paging = { per_page: ISSUES_PER_PAGE, page, ...SPARINGLY };
  const kind = /\b(?:is|type):(?:issue|pr|pull-request)\b/i.test(query) ? "" : " is:issue";
  // The plain list is never behind, and has no limit of 1,000 results.
  const reply = query
    ? await repo.api.rest.search.issuesAndPullRequests({ q: `repo:${repo.name}${kind} ${query}`, ...paging })
    : await repo.api.rest.issues.listForRepo({ ...repo.at, direction: "asc", ...paging });
  const found: Listed[] = "items" in reply.data ? reply.data.items : reply.data.filter((each) => !each.pull_request);
  const entries = found
    .filter((issue) => isIn(repo, issue) && !isSubIssue(issue, bot))
    .map((issue) => {
      const body = issue.body ?? "";
      const excerpt = body.length > MAX_EXCERPTED_CHARS ? "(Long: use read_issue.)" : cleanIncoming(body);
      return cut(`${headline(issue)}\n  ${excerpt.replace(/\s+/g, " ")}`.trimEnd(), ENTRY_CHARS);
    });
  return { data: entries.join("\n"), note: `${entries.length} on this page. ${nextPage(hasNext(reply), page)}` };
}

export async function readIssue(repo: Repo, bot: string, number: number, page: number): Promise<Reading> {
  const issue = await issueIn(repo, number);
  if (!issue) throw new ToolError(`${repo.name} has no #${number}. It may have been moved or deleted.`);
  if (isSubIssue(issue, bot)) throw new ToolError(`#${number} is one of Cord's own sub-issues, which are left out.`);
  let skipChars = (page - 1) * PAGE_CHARS;
  let data = "";
  for await (const part of partsOf(repo, issue)) {
    const text = `${part}\n\n`;
    data += text.slice(skipChars);
    skipChars = Math.max(0, skipChars - text.length);
    if (data.length > PAGE_CHARS) break;
  }
  return { data: data.slice(0, PAGE_CHARS), note: nextPage(data.length > PAGE_CHARS, page) };
}

/** Fetched only as far as it is read. */
async function* partsOf({ api, at }: Repo, issue: Issue): AsyncGenerator<string> {
  const { issues, pulls } = api.rest;
  const paging = { ...at, per_page: 50, ...SPARINGLY };
  yield `${headline(issue)}\n\n${cleanIncoming(issue.body ?? "")}`;
  for await (const { data } of api.paginate.iterator(issues.listComments, { ...paging, issue_number: issue.number })) {
    for (const { user, created_at, body, issue_url } of data) {
      if (issue_url === issue.url) yield `--- ${user?.login} commented, ${created_at}:\n${cleanIncoming(body ?? "")}`;
    }
  }
  if (!issue.pull_request) return;
  const pull = { ...paging, pull_number: issue.number };
  const { head, base, merged } = (await pulls.get({ ...at, pull_number: issue.number, ...SPARINGLY })).data;
  yield `--- ${merged ? "Merged" : "Not merged"}: ${head.label} at ${head.sha}, into ${base.ref}`;
  for await (const { data } of api.paginate.iterator(pulls.listReviews, pull)) {
    for (const { user, state, body } of data) yield `--- ${user?.login} reviewed, ${state}:\n${cleanIncoming(body)}`;
  }
  for await (const { data } of api.paginate.iterator(pulls.listReviewComments, pull)) {
    for (const { user, path, line, body } of data) {
      yield `--- ${user?.login} on ${path}${line ? `:${line}` : ""}:\n${cleanIncoming(body)}`;
    }
  }
  for await (const { data } of api.paginate.iterator(pulls.listFiles, pull)) {
    for (const {
      filename,
      status,
      patch = "(GitHub gives no diff: the file is binary, large or unchanged.)",
    } of data) {
      yield `--- Diff of ${filename} (${status}):\n${cleanPlain(patch)}`;
    }
  }
}

export async function listCommits(
  { api, at }: Repo,
  { ref, path, page }: { ref?: string; path?: string; page: number },
): Promise<Reading> {
  const query = { ...at, sha: ref, path, per_page: COMMITS_PER_PAGE, page, ...SPARINGLY };
  const reply = await api.rest.repos.listCommits(query);
  const entries = reply.data.map(({ sha, commit: { author, message } }) =>
    cut(`${sha.slice(0, 12)} ${author?.date} ${author?.name}: ${message.trim().replace(/\n+/g, "\n  ")}`, ENTRY_CHARS),
  );
  return { data: entries.join("\n"), note: nextPage(hasNext(reply), page) };
}
