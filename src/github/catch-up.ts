import { Rejected } from "../runtime/mirror.ts";
import { Deferred } from "../runtime/surface.ts";
import { type App, refOf, savedRef } from "./app.ts";
import type { HttpError, Repo, RepoRef } from "./client.ts";
import { type Event, GESTURES, hasTick, isPerson, stored } from "./events.ts";
import { reviewsSince } from "./feedback.ts";
import { happeningOf, lastEditOf } from "./history.ts";

export const CATCH_UP_INTERVAL_MS = 5 * 60_000;
/** Each look goes this far back into the last, because GitHub's lists can trail. */
const OVERLAP_MS = 60_000;
/** Beyond this, Cord may no longer remember what it has already handled. */
const LOOK_BACK_MS = 7 * 86_400_000;
const CURSORS = "github/cursors";

interface Cursor {
  since: number;
  etag?: string;
}

type Missed = { id: string; at: number; event: Event };

const cursorKey = ({ id }: RepoRef): string => `repository ${id}`;

/** Nothing from before Cord first ran, or from before it was installed, is ever picked up. */
export async function beginCatchingUp({ runtime }: App): Promise<void> {
  const first = (cursor: Cursor | undefined): Cursor => cursor ?? { since: runtime.clock.now() };
  await runtime.records.update(CURSORS, "app", first, [{ kind: "github.catch-up", id: "app" }]);
}

/** Gives each installation its own job, so that one that is rate limited holds up no other. */
export async function catchUp({ runtime, probot }: App): Promise<number> {
  const api = await probot.auth();
  const { since = 0 } = (await runtime.records.get<Cursor>(CURSORS, "app")) ?? {};
  const installations = await api.paginate("GET /app/installations", { per_page: 100 });
  for (const { id, created_at, suspended_at } of installations) {
    if (suspended_at) continue;
    const first = (cursor: Cursor | undefined): Cursor =>
      cursor ?? { since: Math.max(since, Date.parse(created_at) || 0) };
    await runtime.records.update(CURSORS, `installation ${id}`, first, [
      { kind: "github.catch-up-installation", id: `${id}` },
    ]);
  }
  return runtime.clock.now() + CATCH_UP_INTERVAL_MS;
}

export async function catchUpInstallation(app: App, id: string, signal: AbortSignal): Promise<undefined> {
  const { records, clock, log } = app.runtime;
  const startedAt = clock.now();
  const api = app.installation(Number(id)).client(signal);
  const repositories = await api.paginate("GET /installation/repositories", { per_page: 100 }).catch((error) => {
    if (!(error instanceof Rejected)) throw error;
  });
  if (!repositories) return;
  const { since } = (await records.get<Cursor>(CURSORS, `installation ${id}`)) ?? { since: startedAt };
  for (const repository of repositories) {
    if (repository.archived || repository.has_issues === false) continue;
    const ref = refOf(repository, Number(id));
    await app.remember(ref);
    // If this fails the job must too, or the installation's cursor would move past a repository that has none.
    const cursor =
      (await records.get<Cursor>(CURSORS, cursorKey(ref))) ??
      (await records.update<Cursor>(CURSORS, cursorKey(ref), () => ({ since })));
    await catchUpRepository(app, app.repo(ref, signal), cursor).catch((error) => {
      if (error instanceof Deferred || signal.aborted) throw error;
      log.warn({ err: error, repository: ref.name }, "Could not catch up on a repository");
    });
  }
  await records.set(CURSORS, `installation ${id}`, { since: Math.max(since, startedAt - OVERLAP_MS) });
}

/** A quiet repository costs one conditional request, which GitHub does not count, however many trees wait in it. */
async function catchUpRepository(app: App, repo: Repo, cursor: Cursor): Promise<void> {
  const { runtime } = app;
  const startedAt = runtime.clock.now();
  const headers = cursor.etag ? { "if-none-match": cursor.etag } : {};
  const latest = await repo.api.rest.issues
    .listForRepo({ ...repo.at, state: "all", sort: "updated", per_page: 5, headers, request: { priority: "optional" } })
    .catch((error: HttpError) => {
      if (error.status !== 304) throw error;
    });
  if (!latest) return;

  const since = Math.floor(Math.max(cursor.since, startedAt - LOOK_BACK_MS) / 1000) * 1000;
  const isQuiet = latest.data.every(({ updated_at }) => Date.parse(updated_at) < since);
  const missed = isQuiet
    ? []
    : await Promise.all([missedGestures(repo, since), missedComments(repo, since), missedReviews(app, repo, since)]);
  const inOrder = missed.flat().sort((a, b) => a.at - b.at);
  await Promise.all(inOrder.map(({ id, event }) => runtime.receive("github", stored(event, id))));
  const next = { since: Math.max(cursor.since, startedAt - OVERLAP_MS), etag: latest.headers.etag };
  await runtime.records.set(CURSORS, cursorKey(repo), next);
}

async function missedGestures(repo: Repo, since: number): Promise<Missed[]> {
  const missed: Missed[] = [];
  const { api, at: where } = repo;
  for await (const { data } of api.paginate.iterator(api.rest.issues.listEventsForRepo, { ...where, per_page: 100 })) {
    for (const { issue, ...listed } of data) {
      const { id, action, at, login, label } = happeningOf(listed);
      if (at < since) return missed.reverse();
      if (!issue || issue.pull_request || !login) continue;
      const act = { repo: savedRef(repo), number: issue.number, login, at };
      const add = (event: Event): number => missed.push({ id: `event ${id}`, at, event });
      if (action === "labeled" && label) add({ kind: "labeled", ...act, labels: [label] });
      else if (GESTURES.includes(action)) add({ kind: "gesture", ...act, action });
    }
  }
  return missed.reverse();
}

async function missedReviews(app: App, repo: Repo, since: number): Promise<Missed[]> {
  return (await reviewsSince(app, repo, since)).map((event) => ({ id: `review ${event.id}`, at: event.at, event }));
}

async function missedComments(repo: Repo, since: number): Promise<Missed[]> {
  const query = { ...repo.at, since: new Date(since).toISOString().replace(".000", ""), per_page: 100 };
  const missed: Missed[] = [];
  for (const comment of await repo.api.paginate(repo.api.rest.issues.listCommentsForRepo, query)) {
    const isOnPull = /\/pull\/\d+#/.test(comment.html_url);
    const { id, user, body = "" } = comment;
    const said = { repo: savedRef(repo), number: Number(comment.issue_url.split("/").at(-1)), id, body };
    const at = Date.parse(comment.created_at);
    if (isPerson(user)) {
      if (at >= since)
        missed.push({ id: `comment ${id}`, at, event: { kind: "comment", ...said, login: user.login, at, isOnPull } });
    } else if (hasTick(body)) {
      const { login, at: editedAt = at } = (await lastEditOf(repo, comment.node_id)) ?? {};
      const key = `tick ${id} ${editedAt}`;
      const tick = { kind: "ticked", ...said, author: comment.user?.login, at: editedAt } as const;
      if (login) missed.push({ id: key, at: editedAt, event: { ...tick, login } });
    }
  }
  return missed;
}
