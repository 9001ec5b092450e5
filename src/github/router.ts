import { Rejected } from "../runtime/mirror.ts";
import type { StoredEvent } from "../runtime/surface.ts";
import { ROOT } from "../tree/types.ts";
import type { App } from "./app.ts";
import { onComment, onTick } from "./comments.ts";
import type { Event, EventOf } from "./events.ts";
import { onFailedRun, onReview } from "./feedback.ts";
import { onGesture } from "./gestures.ts";
import { findIssue, findPost, homeOf, loseSight, rewrite } from "./home.ts";
import { commentLookup } from "./posts.ts";
import { startFromLabel } from "./start.ts";

export async function onEvent(app: App, { id, payload }: StoredEvent, signal: AbortSignal): Promise<void> {
  const event = payload as Event;
  const handle = (): Promise<void> => route(app, event, id, signal);
  try {
    // Kinds take turns, so that a stop does not queue behind a mass labelling.
    await ("repo" in event ? app.eventSlots(event.repo.installation).run(event.kind, signal, handle) : handle());
  } catch (error) {
    if (!(error instanceof Rejected)) throw error;
    app.runtime.log.warn({ err: error, event: id }, "Dropped an event, because GitHub refused what it needs");
  }
}

async function route(app: App, event: Event, id: string, signal: AbortSignal): Promise<void> {
  const { runtime } = app;
  switch (event.kind) {
    case "labeled":
      return startFromLabel(app, app.repo(event.repo, signal), event);
    case "comment":
      return onComment(app, app.repo(event.repo, signal), event);
    case "ticked":
      return onTick(app, app.repo(event.repo, signal), event, id);
    case "review":
      return onReview(app, app.repo(event.repo, signal), event);
    case "run-failed":
      return onFailedRun(app, app.repo(event.repo, signal), event);
    case "gesture":
      return onGesture(app, app.repo(event.repo, signal), event);
    case "comment-deleted": {
      const found = await findPost(runtime, commentLookup(event.id));
      return found && rewrite(runtime, found, id);
    }
    case "issue-gone": {
      const found = await findIssue(runtime, event.repo, event.number);
      if (found?.node.id === ROOT) return loseSight(runtime, found.tree.id, `The issue was ${event.action}.`);
      return found && rewrite(runtime, found, id);
    }
    case "renamed":
      return app.remember(event.repo);
    case "access-lost":
      return onAccessLost(app, event);
  }
}

async function onAccessLost({ runtime }: App, event: EventOf<"access-lost">): Promise<void> {
  for (const { id } of await runtime.trees.list({ unfinished: true })) {
    const tree = await runtime.tree(id);
    const repo = tree && homeOf(tree)?.repo;
    if (repo?.installation !== event.installation || event.repositories?.includes(repo.id) === false) continue;
    await loseSight(runtime, id, event.reason);
  }
}
