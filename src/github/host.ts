import { Readable } from "node:stream";
import type { ReadableStream } from "node:stream/web";
import { type Post, type Posted, reconcile } from "../runtime/mirror.ts";
import { treeIdFor } from "../runtime/runtime.ts";
import { Deferred, type RepositoryHost } from "../runtime/surface.ts";
import { MAX_GOAL_CHARS } from "../tree/decide.ts";
import { Refusal } from "../tree/draft.ts";
import type { Person, Repository } from "../tree/types.ts";
import { isRestricted } from "./access.ts";
import { type App, savedRef } from "./app.ts";
import type { Repo } from "./client.ts";
import type { Config } from "./config.ts";
import { type Home, homeOf, type IssueRef, postsScope } from "./home.ts";
import { issuePost, type Writer } from "./posts.ts";
import { prepare, readConfig, readSnapshot, rulesOf, type Snapshot, withFollowers } from "./setup.ts";
import * as wording from "./wording.ts";

/** The root issue of a tree that was started somewhere else. */
export function openedIssue(writer: Writer, goal: string, starter: Person, label: string): Post<IssueRef> {
  const draft = { title: wording.taskTitle({ goal }), body: wording.openedFor(goal, starter), labels: [label] };
  return issuePost(writer, "issue", draft, "normal");
}

export function createHost(app: App): RepositoryHost {
  const { runtime, defaults } = app;

  async function open(name: string): Promise<{ repo: Repo; config: Config; snapshot: Snapshot }> {
    const repo = await app.repoNamed(name);
    const [{ config, problems }, snapshot] = await Promise.all([readConfig(app, repo), readSnapshot(repo)]);
    if (problems.length > 0) throw new Refusal(wording.wrongConfig(problems));
    if (isRestricted(config)) throw new Refusal(wording.RESTRICTED);
    return { repo, config, snapshot };
  }

  async function openIssue(treeId: string, post: Post<IssueRef>): Promise<IssueRef> {
    const scope = postsScope(treeId);
    const nextAt = await reconcile(runtime, scope, () => [post], new AbortController().signal);
    const record = await runtime.records.get<Posted<IssueRef>>(scope, post.key);
    if (record?.ref) return record.ref;
    if (record?.rejected) throw new Refusal(`GitHub would not open an issue there: ${record.rejected}`);
    throw new Deferred(nextAt ?? runtime.clock.now());
  }

  return {
    isPrivate: async (name) => (await app.repoNamed(name)).private,

    async prepare(name, origin) {
      const { repo, config, snapshot } = await open(name);
      const { setup, repository } = prepare(defaults, repo, config, snapshot, origin);
      if (!repository) throw new Refusal(`${name} is empty, so there is nothing to read.`);
      return { repository, setup: { ...setup, changeCode: false } };
    },

    async startWithIssue(name, { goal, key, ...origin }) {
      const treeId = treeIdFor(key);
      const started = await runtime.tree(treeId);
      if (started) return started;
      if (!goal.trim() || goal.length > MAX_GOAL_CHARS) {
        throw new Refusal(`Say what you want done, in at most ${MAX_GOAL_CHARS} characters.`);
      }
      const { repo, config, snapshot } = await open(name);
      const issue = await openIssue(
        treeId,
        openedIssue({ app, repo, owner: treeId }, goal, origin.starter, config.label),
      );
      const { data } = await repo.api.rest.issues.get({ ...repo.at, issue_number: issue.number });
      const home: Home = { repo: savedRef(repo), issue, url: data.html_url, lastEvent: 0, ...rulesOf(config) };
      const surfaces = { ...origin.surfaces, github: home };
      const prepared = withFollowers(app, prepare(defaults, repo, config, snapshot, { ...origin, surfaces }));
      const outcome = await runtime.start({ ...prepared, goal }, key);
      if (outcome.status === "refused") throw new Refusal(outcome.reason);
      return outcome.tree;
    },
  };
}

export async function archive(app: App, { name, commit }: Repository, treeId: string): Promise<NodeJS.ReadableStream> {
  const tree = await app.runtime.tree(treeId);
  const saved = tree && homeOf(tree)?.repo;
  const { api, at } = await (saved ? app.currentRepo(saved) : app.repoNamed(name));
  const request = { parseSuccessResponseBody: false };
  const { data } = await api.rest.repos.downloadTarballArchive({ ...at, ref: commit, request });
  return Readable.fromWeb(data as ReadableStream);
}
