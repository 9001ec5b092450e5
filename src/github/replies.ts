import { createHash } from "node:crypto";
import { type Post, reconcile } from "../runtime/mirror.ts";
import { cut } from "../tree/view.ts";
import { type App, savedRef } from "./app.ts";
import type { RepoRef } from "./client.ts";
import { placeOf } from "./home.ts";
import { commentPost } from "./posts.ts";
import { safeMarkdown } from "./safe-markdown.ts";

const MAX_REPLY_CHARS = 8_000;

type Content = { body: string } | { thumbsUp: number };
type Reply = Content & { repo: RepoRef; number: number; at: number };

/** Saves a reply on an issue, to be posted once for its key. `text` is made safe; `body` must already be. */
export async function reply(
  { runtime }: App,
  { repo, number }: { repo: RepoRef; number: number },
  key: string,
  said: Content | { text: string },
): Promise<void> {
  const place = placeOf(repo, number);
  const content = "text" in said ? { body: safeMarkdown(cut(said.text, MAX_REPLY_CHARS)) } : said;
  await runtime.records.update<Reply>(
    `${place}/replies`,
    createHash("sha256").update(key).digest("hex").slice(0, 16),
    (saved) => saved ?? { ...content, repo: savedRef(repo), number, at: runtime.clock.now() },
    [{ kind: "github.replies", id: place }],
  );
}

export async function postReplies(app: App, place: string, signal: AbortSignal): Promise<number | undefined> {
  const replies = [...(await app.runtime.records.all<Reply>(`${place}/replies`))].sort(([, a], [, b]) => a.at - b.at);
  const newest = replies.at(-1)?.[1];
  if (!newest) return undefined;
  const repo = app.repo(newest.repo, signal);
  const posts = replies.map(([key, saved]): Post<{ id: number }> => {
    if ("body" in saved) return commentPost({ app, repo, owner: "reply" }, saved.number, key, saved.body);
    const reaction = { ...repo.at, comment_id: saved.thumbsUp, content: "+1" } as const;
    const create = async (): Promise<{ id: number }> => ({
      id: (await repo.api.rest.reactions.createForIssueComment(reaction)).data.id,
    });
    return { key, content: saved.thumbsUp, create };
  });
  return reconcile(app.runtime, `${place}/posted`, () => posts, signal);
}
