import { createRequire } from "node:module";
import { Octokit } from "@octokit/rest";
import { Probot, ProbotOctokit } from "probot";
import { list } from "tar";
import { expect, onTestFinished, test } from "vitest";
import { createGitHub, startGitHub } from "./github/github.ts";
import { mentions } from "./github/text.ts";

const permissions = { issues: "write", contents: "write", pull_requests: "write", actions: "read" };
const events = ["issues", "issue_comment", "pull_request_review", "workflow_run"];
const at = { owner: "acme", repo: "api" };
const first = { ...at, issue_number: 1 };
const log = { debug() {}, info() {}, warn() {}, error() {} };

async function setUp(options = {}, start: any = startGitHub) {
  const github: ReturnType<typeof createGitHub> = await start({ permissions, events, ...options });
  onTestFinished(github.close);
  const files = { "README.md": "hello\n", "bin/run": { content: "#!/bin/sh\n", mode: "100755" } };
  const repo = github.addRepo("acme/api", { files });
  const connection = { baseUrl: github.url, log, request: start === createGitHub ? { fetch: github.fetch } : {} };
  const app = new ProbotOctokit({
    ...connection,
    throttle: { enabled: false },
    auth: { appId: github.env.APP_ID, privateKey: github.env.PRIVATE_KEY },
  });
  const { token }: any = await app.auth({ type: "installation", installationId: repo.installation.id });
  const octokit = new Octokit({ ...connection, auth: token });
  const maintainer = repo.as("maintainer");
  const issue = await maintainer.openIssue({ title: "Migrate?", body: "A" });
  return { github, repo, octokit, maintainer, issue };
}

const status = (request) =>
  request.then(
    (reply) => reply.status,
    (error) => error.status,
  );

test("Probot accepts its webhooks, held and reordered, and the app's own writes come back", async () => {
  const { github, octokit, maintainer, issue } = await setUp();
  const { APP_ID, PRIVATE_KEY, WEBHOOK_SECRET } = github.env;
  const probot = new Probot({ appId: APP_ID, privateKey: PRIVATE_KEY, secret: WEBHOOK_SECRET, baseUrl: github.url });
  await probot.ready();
  const seen: string[] = [];
  probot.onAny(({ payload }: any) => void seen.push(`${payload.action} by ${payload.sender.login}`));
  github.webhooks.sender = async ({ headers, body }) => {
    const [id, name, signature] = [
      headers["x-github-delivery"],
      headers["x-github-event"],
      headers["x-hub-signature-256"],
    ];
    await probot.webhooks.verifyAndReceive({ id, name, signature, payload: body } as any);
    return 200;
  };
  github.webhooks.hold();
  await maintainer.label(issue, "cord");
  await maintainer.close(issue);
  await github.webhooks.resume((held) => held.reverse());
  await octokit.issues.createComment({ ...first, body: "Hello" });
  await github.until(() => seen.length === 3);
  expect(seen).toEqual(["closed by maintainer", "labeled by maintainer", "created by cord[bot]"]);
});

test("issue and comment payloads have every field that all of GitHub's examples have", async () => {
  const { github, maintainer, issue } = await setUp();
  await maintainer.label(issue, "cord");
  await maintainer.editComment(await maintainer.comment(issue, "1"), "2");
  const definitions = createRequire(import.meta.url)("@octokit/webhooks-examples");
  for (const { event, payload } of github.webhooks.deliveries) {
    const examples = definitions
      .find(({ name }) => name === event)
      .examples.filter(({ action }) => action === payload.action);
    for (const part of [(whole) => whole, (whole) => whole.issue, (whole) => whole.comment ?? {}]) {
      const common = Object.keys(part(examples[0])).filter((key) => examples.every((example) => key in part(example)));
      expect(Object.keys(part(payload))).toEqual(expect.arrayContaining(common));
    }
  }
});

test("unknown fields, bad values and unknown routes are violations", async () => {
  const { github, octokit } = await setUp();
  expect(await status(octokit.issues.create({ ...at, title: "B", parent: 1 }))).toBe(422);
  expect(await status(octokit.issues.listForRepo({ ...at, state: "done" as any }))).toBe(422);
  expect(await status(octokit.request("GET /repos/acme/api/nothing"))).toBe(404);
  await expect(octokit.graphql("{ viewer { login } }")).rejects.toThrow("viewer");
  expect(github.violations).toHaveLength(4);
});

test("a token has only its permissions, its own repositories and an hour", async () => {
  const { github, octokit } = await setUp({ permissions: { issues: "read" } });
  github.addRepo("other/secret");
  expect(await status(octokit.issues.createComment({ ...first, body: "Hello" }))).toBe(403);
  expect(await status(octokit.repos.get({ owner: "other", repo: "secret" }))).toBe(404);
  expect(await status(octokit.issues.get(first))).toBe(200);
  github.advance(61 * 60_000);
  expect(await status(octokit.issues.get(first))).toBe(401);
});

test("without a socket: the 81st creation in a minute is refused, and lists come in pages", async () => {
  const clock = { now: () => 1_800_000_000_000, after: () => () => {} };
  const { github, octokit, issue } = await setUp({ clock }, createGitHub);
  const create = () => octokit.issues.create({ ...at, title: "Child", parent_issue_id: issue.id });
  for (let count = 0; count < 80; count++) await create();
  await expect(create()).rejects.toMatchObject({ status: 403, response: { headers: { "retry-after": "60" } } });
  github.advance(60_000);
  for (let count = 0; count < 20; count++) await create();
  expect(await status(create())).toBe(422);
  expect(github.limitsHit).toHaveLength(1);
  expect(await octokit.paginate(octokit.issues.listSubIssues, first)).toHaveLength(100);
  const { etag } = (await octokit.issues.listForRepo(at)).headers;
  expect(await status(octokit.issues.listForRepo({ ...at, headers: { "if-none-match": etag } }))).toBe(304);
});

test("a server without sub-issues ignores the parent and lacks the routes", async () => {
  const { octokit, issue } = await setUp({ subIssues: false });
  await octokit.issues.create({ ...at, title: "Child", parent_issue_id: issue.id });
  expect(issue.children).toEqual([]);
  expect(await status(octokit.issues.listSubIssues(first))).toBe(404);
});

test("a write that fails may still land, at once or late", async () => {
  const { github, octokit, issue } = await setUp();
  github.failNext("issues/create-comment", { commitAfterMs: 60_000 });
  github.failNext("issues/create-comment", { drop: true, commitAfterMs: 0 });
  expect(await status(octokit.issues.createComment({ ...first, body: "late" }))).toBe(502);
  await expect(octokit.issues.createComment({ ...first, body: "unanswered" })).rejects.toThrow("closed");
  github.advance(60_000);
  expect(issue.comments.map(({ body }) => body)).toEqual(["unanswered", "late"]);
});

test("edits, renames, transfers and deletions show in the API", async () => {
  const { github, repo, octokit, maintainer, issue } = await setUp();
  await repo.as("outsider").edit(issue, { body: "B" });
  const query = '{ repository(owner: "acme", name: "api") { issue(number: 1) { editor { login } } } }';
  expect(await octokit.graphql(query)).toEqual({ repository: { issue: { editor: { login: "outsider" } } } });
  await maintainer.renameRepository("service");
  expect(await status(octokit.issues.createComment({ ...first, body: "Hello" }))).toBe(201);
  const moved = await maintainer.transfer(issue, github.addRepo("acme/web"));
  expect((await octokit.issues.get(first)).data.id).toBe(moved.id);
  await maintainer.deleteIssue(moved);
  expect(await status(octokit.issues.get(first))).toBe(410);
});

test("a private image opens only through the signed link in body_html", async () => {
  const { repo, octokit, maintainer, issue } = await setUp();
  const url = repo.attach("shot.png", "pixels", "image/png");
  await maintainer.edit(issue, { body: `![shot](${url})` });
  const { data } = await octokit.issues.get({ ...first, mediaType: { format: "full" } });
  expect((await fetch(url)).status).toBe(404);
  expect(await (await fetch(/src="(.*?)"/.exec(data.body_html!)![1]!)).text()).toBe("pixels");
});

test("a commit becomes a pull request with a diff, a review, a CI log and an archive", async () => {
  const { github, repo, octokit, maintainer } = await setUp();
  const { data: base } = await octokit.repos.getCommit({ ...at, ref: "main" });
  const { data: readme }: any = await octokit.repos.getContent({ ...at, path: "README.md" });
  expect(readme.sha).toBe("ce013625030ba8dba906f756967f9e9ca394464a");
  const tree = [{ path: "README.md", mode: "100644" as const, content: "goodbye\n" }];
  expect((await octokit.git.createTree({ ...at, tree })).data.tree).toHaveLength(1);
  const { data: made } = await octokit.git.createTree({ ...at, tree, base_tree: base.commit.tree.sha });
  const { data: commit } = await octokit.git.createCommit({
    ...at,
    message: "Part",
    tree: made.sha,
    parents: [base.sha],
  });
  await octokit.git.createRef({ ...at, ref: "refs/heads/cord/1", sha: commit.sha });
  expect(await status(octokit.git.updateRef({ ...at, ref: "heads/cord/1", sha: base.sha }))).toBe(422);
  expect((await octokit.repos.compareCommitsWithBasehead({ ...at, basehead: "main...cord/1" })).data.ahead_by).toBe(1);

  await octokit.pulls.create({ ...at, title: "Part", head: "cord/1", base: "main", draft: true });
  const pull = { ...at, pull_number: 2 };
  expect((await octokit.pulls.get({ ...pull, mediaType: { format: "diff" } })).data).toContain("-hello\n+goodbye");
  const comments = [{ path: "README.md", line: 1, body: "Why?" }];
  await maintainer.review(repo.issue(2), { state: "CHANGES_REQUESTED", comments });
  expect((await octokit.pulls.listReviewComments(pull)).data).toMatchObject(comments);
  const run = await maintainer.finishRun({
    branch: "cord/1",
    jobs: [{ name: "test", conclusion: "failure", log: "1 failed" }],
  });
  const { data: listed } = await octokit.actions.listJobsForWorkflowRun({ ...at, run_id: run.id });
  expect((await octokit.actions.downloadJobLogsForWorkflowRun({ ...at, job_id: listed.jobs[0]!.id })).data).toBe(
    "1 failed",
  );
  expect((await octokit.request("GET /search/issues", { q: "repo:acme/api is:pr part" })).data.total_count).toBe(1);

  const longPath = `${"long".repeat(40)}.txt`;
  const ref = await maintainer.push({ [longPath]: "x" }, { branch: "cord/1" });
  const { data: archive } = await octokit.repos.downloadTarballArchive({ ...at, ref });
  const modes = {};
  const reader = list({ onReadEntry: ({ path, mode }) => Object.assign(modes, { [path.replace(/.*?\//, "")]: mode }) });
  await new Promise((resolve) => reader.on("end", resolve).end(Buffer.from(archive as ArrayBuffer)));
  expect(modes).toMatchObject({ "bin/run": 0o775, [longPath]: 0o664 });
  expect(github.violations).toEqual([]);
});

test("mentions are those outside code, and a wait that times out shows the issues", async () => {
  expect(mentions("@sam `@no` a@example.com <!-- @no -->\n```\n@no\n```\n**@acme/team**")).toEqual([
    "sam",
    "acme/team",
  ]);
  const { github } = await setUp();
  await expect(github.until(() => false, 1)).rejects.toThrow("acme/api#1 [open] Migrate?");
});
