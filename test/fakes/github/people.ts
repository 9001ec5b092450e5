// What a person, or another bot, does on GitHub's pages. Each action resolves once its webhooks are answered.
import * as act from "./actions.ts";
import type { Files } from "./git.ts";
import * as view from "./views.ts";
import type { Comment, Issue, Job, Repo, Review, ReviewComment, World } from "./world.ts";
import { canWrite, fullName } from "./world.ts";

type Opening = Omit<act.Draft, "pull"> & { order?: "opened-first" | "labeled-first" | "together" };
type ReviewDraft = { state: Review["state"]; body?: string; comments?: Omit<ReviewComment, "id">[] };
type RunDraft = { name?: string; branch?: string; fork?: Repo; jobs: Omit<Job, "id">[] };

export function person(world: World, repo: Repo, login: string, flush: (together?: boolean) => Promise<void>) {
  const actor = { world, login };
  const action =
    <Args extends unknown[], Result>(change: (...args: Args) => Result) =>
    async (...args: Args) => {
      const result = change(...args);
      await flush();
      return result;
    };
  const edit = (comment: Comment, body: string) => {
    if (comment.author !== login && !canWrite(repo, login)) throw new Error(`${login} cannot edit that comment.`);
    return act.editComment(actor, comment, body);
  };

  return {
    /** Anyone may give labels here, as an issue template does. */
    async openIssue({ order = "opened-first", ...draft }: Opening) {
      const issue = act.openIssue(actor, repo, draft);
      if (order === "labeled-first") world.outbox.reverse();
      await flush(order === "together");
      return issue;
    },
    label: action((issue: Issue, name: string) => act.setLabels(actor, issue, [...issue.labels, name])),
    unlabel: action((issue: Issue, name: string) => act.setLabels(actor, issue, act.without(issue.labels, [name]))),
    assign: action((issue: Issue, ...logins: string[]) => act.setAssignees(actor, issue, logins)),
    edit: action((issue: Issue, changes: { title?: string; body?: string }) => act.editIssue(actor, issue, changes)),
    addSubIssue: action((parent: Issue, child: Issue) => act.setParent(actor, child, parent)),
    comment: action((issue: Issue, body: string) => act.addComment(actor, issue, body)),
    editComment: action(edit),
    /** Ticks the first empty checkbox whose line holds this text. */
    tick: action((comment: Comment, text: string) => {
      const lines = comment.body.split("\n");
      const index = lines.findIndex((line) => /^\s*([-*+]|\d+\.) \[ \]/.test(line) && line.includes(text));
      if (index < 0) throw new Error(`No empty checkbox says "${text}" in:\n${comment.body}`);
      return edit(comment, lines.with(index, lines[index]!.replace("[ ]", "[x]")).join("\n"));
    }),
    deleteComment: action((comment: Comment) => act.deleteComment(actor, comment)),
    close: action((issue: Issue, { comment, reason }: { comment?: string; reason?: string } = {}) => {
      if (comment) act.addComment(actor, issue, comment);
      act.setState(actor, issue, "closed", reason);
    }),
    reopen: action((issue: Issue) => act.setState(actor, issue, "open")),
    lock: action((issue: Issue) => act.setLocked(actor, issue, true)),
    unlock: action((issue: Issue) => act.setLocked(actor, issue, false)),
    deleteIssue: action((issue: Issue) => {
      act.setParent(actor, issue, undefined);
      issue.deleted = true;
      act.announceIssue(actor, issue, "deleted");
    }),
    /** Returns the issue as it is in its new home, with a new id and number. */
    transfer: action((issue: Issue, to: Repo) => {
      const moved: Issue = { ...issue, id: world.nextId(), repo: to, number: to.issues.length + 1 };
      moved.labels = to.labels.map(({ name }) => name).filter((name) => issue.labels.includes(name));
      moved.comments = issue.comments.map((comment) => ({ ...comment, id: world.nextId(), issue: moved }));
      moved.parent?.children.splice(moved.parent.children.indexOf(issue), 1, moved);
      for (const child of moved.children) child.parent = moved;
      to.issues.push(moved);
      issue.movedTo = moved;
      const arrival = { new_issue: view.issue(world, moved), new_repository: view.repository(world, to) };
      act.announceIssue(actor, issue, "transferred", { changes: arrival });
      const origin = { old_issue: view.issue(world, issue), old_repository: view.repository(world, issue.repo) };
      act.announceIssue(actor, moved, "opened", { changes: origin });
      return moved;
    }),

    renameRepository: action((name: string) => {
      const changes = { repository: { name: { from: repo.name } } };
      repo.formerNames.push(fullName(repo));
      repo.name = name;
      act.announce(actor, repo, "repository", { action: "renamed", changes });
    }),
    archiveRepository: action(() => {
      repo.archived = true;
      act.announce(actor, repo, "repository", { action: "archived" });
    }),
    /** From every repository of this owner. Apps get this webhook without subscribing. */
    uninstall: action(() => {
      repo.installation.removed = true;
      const repos = world.repos.filter(({ installation }) => installation === repo.installation);
      const payload = {
        action: "deleted",
        installation: view.installation(world, repo.installation),
        repositories: repos.map((each) => view.repository(world, each)),
        sender: view.user(world, login),
      };
      world.outbox.push({ event: "installation", payload });
    }),

    /** A new branch starts from the default one. Returns the commit's id. */
    push: action((files: Files, { branch = repo.defaultBranch, message = "Change files" } = {}) => {
      const parent = repo.git.resolve(branch) ?? repo.git.resolve(repo.defaultBranch);
      const { sha } = repo.git.commitFiles(parent, files, { message, author: login, at: world.now() });
      act.moveRef(actor, repo, `heads/${branch}`, sha);
      return sha;
    }),
    openPull: action((draft: { title: string; body?: string; head: string; base?: string }) =>
      act.openPull(actor, repo, { base: repo.defaultBranch, ...draft }),
    ),
    review: action((issue: Issue, { state, body = "", comments = [] }: ReviewDraft) => {
      const review: Review = {
        id: world.nextId(),
        author: login,
        state,
        body,
        at: world.now(),
        commit: issue.pull!.headSha,
        comments: comments.map((comment) => ({ ...comment, id: world.nextId() })),
      };
      issue.pull!.reviews.push(review);
      issue.updatedAt = world.now();
      const pull_request = view.pull(world, issue);
      // Webhooks spell the state in lower case, the REST API in upper.
      const submitted = { ...view.review(world, issue, review), state: state.toLowerCase(), body: body || null };
      act.announce(actor, repo, "pull_request_review", { action: "submitted", review: submitted, pull_request });
      for (const comment of view.reviewComments(world, review))
        act.announce(actor, repo, "pull_request_review_comment", { action: "created", comment, pull_request });
      return review;
    }),
    finishRun: action(({ name = "CI", branch = repo.defaultBranch, fork, jobs }: RunDraft) => {
      const { sha } = repo.git.resolve(branch)!;
      const numbered = jobs.map((job) => ({ ...job, id: world.nextId() }));
      const run = { id: world.nextId(), name, branch, sha, actor: login, at: world.now(), jobs: numbered };
      repo.runs.push(run);
      const payload = { action: "completed", workflow: { name }, workflow_run: view.run(world, repo, run) };
      if (fork) payload.workflow_run.head_repository = view.repository(world, fork);
      act.announce(actor, repo, "workflow_run", payload);
      return run;
    }),
  };
}
