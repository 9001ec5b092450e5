// Pull requests, CI runs and search.
import * as act from "./actions.ts";
import { type Call, created, needing, page, type Routes, reaches, redirect, sorted } from "./call.ts";
import { diff, repoCommit, wantsDiff } from "./git-routes.ts";
import * as view from "./views.ts";
import { found, fullName, type Issue, invalid, type Job, liveIssues, type Run, same } from "./world.ts";

const comparison = ({ repo: { git }, issue: { pull } }: Call) =>
  git.compare(git.resolve(pull!.base)!, git.resolve(pull!.headSha)!);
const reviewsOf = ({ issue }: Call) => issue.pull!.reviews;
const reviewOf = (call: Call) => found(reviewsOf(call).find(({ id }) => id === call.params.review_id));
const runOf = ({ repo, params }: Call) => found(repo.runs.find(({ id }) => id === params.run_id));

function listPulls(call: Call) {
  const { state = "open", head, base, sort = "created", direction = sort === "created" ? "desc" : "asc" } = call.query;
  // GitHub ignores a `head` that lacks its `owner:`.
  const pulls = liveIssues(call.repo).filter(
    ({ pull, state: actual }) =>
      pull &&
      [actual, "all"].includes(state) &&
      (!head?.includes(":") || head === `${call.repo.owner}:${pull.head}`) &&
      (!base || base === pull.base),
  );
  return page(call, sorted(pulls, sort, direction), (pull) => view.pull(call.world, pull));
}

function updatePull(call: Call) {
  const { title, body, state, base } = call.body;
  if (base) throw new Error("the fake cannot change a pull request's base");
  act.editIssue(call, call.issue, { title, body });
  if (state) act.setState(call, call.issue, state);
  return view.pull(call.world, call.issue);
}

function listRuns(call: Call) {
  const { branch, head_sha, status, event, actor } = call.query;
  const runs = call.repo.runs
    .map((run) => view.run(call.world, call.repo, run))
    .filter((run) => run.head_branch === (branch ?? run.head_branch) && run.head_sha === (head_sha ?? run.head_sha))
    .filter((run) => run.event === (event ?? run.event) && run.actor.login === (actor ?? run.actor.login))
    .filter((run) => [undefined, run.status, run.conclusion].includes(status));
  return page(call, runs.reverse(), undefined, "workflow_runs");
}

function showJob({ world, repo }: Call, run: Run, { id, name, conclusion }: Job) {
  const outcome = { name, status: "completed", conclusion };
  const html_url = `${view.webUrl(world, repo)}/actions/runs/${run.id}/job/${id}`;
  return { id, run_id: run.id, head_sha: run.sha, html_url, ...outcome, steps: [{ number: 1, ...outcome }] };
}

function jobOf({ repo, params }: Call) {
  const jobs = repo.runs.flatMap((run) => run.jobs.map((job) => [run, job] as const));
  return found(jobs.find(([, { id }]) => id === params.job_id));
}

const qualifiers: Record<string, (issue: Issue, value: string) => boolean> = {
  is: (issue, value) => [issue.state, issue.pull ? "pr" : "issue", issue.pull && "pull-request"].includes(value),
  type: (issue, value) => value === (issue.pull ? "pr" : "issue"),
  state: (issue, value) => issue.state === value,
  label: (issue, value) => value.split(",").some((name) => issue.labels.some((label) => same(label, name))),
  author: (issue, value) => same(issue.author, value.replace(/^app\/(.*)/, "$1[bot]")),
  assignee: (issue, value) => issue.assignees.some((login) => same(login, value)),
};

function search(call: Call) {
  const terms = [...call.query.q.matchAll(/(-?)(?:(\w+):)?(?:"([^"]*)"|(\S+))/g)].map(([, not, key, quoted, bare]) => ({
    wanted: !not,
    key,
    value: quoted ?? bare,
  }));
  const valuesOf = (wanted: string) => terms.filter(({ key }) => key === wanted).map(({ value }) => value);
  if (![...valuesOf("is"), ...valuesOf("type")].some((value) => /^(issue|pr|pull-request)$/.test(value)))
    invalid("Query must include 'is:issue' or 'is:pull-request'");
  // Several `repo:` terms widen the search, and none means everything that the token can see.
  const visible = call.world.repos.filter((repo) => reaches(call.token, repo) || !repo.private);
  const named = valuesOf("repo").map(
    (name) =>
      visible.find((repo) => same(fullName(repo), name)) ?? invalid("The listed repositories cannot be searched"),
  );
  const places = valuesOf("in").join() || "title,body,comments";
  const matches = (issue: Issue, { key, value }) => {
    if (key && !qualifiers[key]) throw new Error(`the fake cannot search by ${key}:`);
    if (key) return qualifiers[key]!(issue, value);
    const texts = { title: issue.title, body: issue.body, comments: issue.comments.map(({ body }) => body).join("\n") };
    return places.split(",").some((place) => texts[place].toLowerCase().includes(value.toLowerCase()));
  };
  const filters = terms.filter(({ key }) => key !== "repo" && key !== "in");
  const issues = (named.length ? named : visible)
    .flatMap(liveIssues)
    .filter((issue) => filters.every((term) => matches(issue, term) === term.wanted));
  const ordered = sorted(issues, call.query.sort, call.query.order ?? "desc");
  const reply = page(call, ordered, (issue) => ({ ...view.issue(call.world, issue, call.accept), score: 1 }), "items");
  Object.assign(reply.body!, { incomplete_results: false });
  return reply;
}

const pulls: Record<string, (call: Call) => unknown> = {
  "pulls/create": (call) => created(view.pull(call.world, act.openPull(call, call.repo, { title: "", ...call.body }))),
  "pulls/list": listPulls,
  "pulls/get": (call) => (wantsDiff(call) ? diff(comparison(call).files) : view.pull(call.world, call.issue)),
  "pulls/update": updatePull,
  "pulls/list-files": (call) => page(call, comparison(call).files),
  "pulls/list-commits": (call) => page(call, comparison(call).ahead, (commit) => repoCommit(call, commit)),
  "pulls/list-reviews": (call) => page(call, reviewsOf(call), (review) => view.review(call.world, call.issue, review)),
  "pulls/get-review": (call) => view.review(call.world, call.issue, reviewOf(call)),
  "pulls/list-comments-for-review": (call) => page(call, view.reviewComments(call.world, reviewOf(call))),
  "pulls/list-review-comments": (call) =>
    page(
      call,
      reviewsOf(call).flatMap((review) => view.reviewComments(call.world, review)),
    ),
};

const runs: Record<string, (call: Call) => unknown> = {
  "actions/list-workflow-runs-for-repo": listRuns,
  "actions/get-workflow-run": (call) => view.run(call.world, call.repo, runOf(call)),
  "actions/list-jobs-for-workflow-run": (call) =>
    page(call, runOf(call).jobs, (job) => showJob(call, runOf(call), job), "jobs"),
  "actions/get-job-for-workflow-run": (call) => showJob(call, ...jobOf(call)),
  "actions/download-job-logs-for-workflow-run": (call) =>
    redirect(call.world.signedUrl("job-logs.txt", Buffer.from(jobOf(call)[1].log), "text/plain")),
};

export const projectRoutes: Routes = {
  ...needing("pull_requests", pulls),
  ...needing("actions", runs),
  "search/issues-and-pull-requests": ["metadata", search],
};
