import { Gone, type Post } from "../runtime/mirror.ts";
import type { Node } from "../tree/types.ts";
import type { Priority } from "./allowance.ts";
import type { App } from "./app.ts";
import { type Repo, unlessMissing } from "./client.ts";
import type { EventOf } from "./events.ts";
import { type Found, findIssue, type IssueRef, placeOf } from "./home.ts";
import { DUPLICATE } from "./wording.ts";

/** Allows for a difference between our clock and GitHub's. */
const SKEW_MS = 5 * 60_000;

export interface Writer {
  app: App;
  repo: Repo;
  /** With a post's key, makes its marker unique: usually a tree's id. */
  owner: string;
}

export interface IssueDraft {
  title: string;
  body: string;
  labels: string[];
  assignees?: string[];
  parentId?: number;
}

export function commentLookup(id: number): string {
  return `github:comment ${id}`;
}

/** A question that is asked again gets a new comment, so that it notifies again. */
export function questionKey({ id, question }: Node): string {
  return `question:${id}:${question?.askedAt}`;
}

export function marked({ owner }: Writer, key: string, body: string): string {
  return `${body}\n\n<!-- cord ${owner} ${key} -->`;
}

/** Anyone can copy a marker, and a model can quote one, but only Cord can end one of its own posts with it. */
async function ownCopies<Item extends { id: number; body?: string | null; user: { login: string } | null }>(
  writer: Writer,
  key: string,
  items: Item[],
): Promise<Item[]> {
  const [bot, marker] = [await writer.app.botLogin(), marked(writer, key, "").trim()];
  return items
    .filter(({ user, body }) => user?.login === bot && body?.trimEnd().endsWith(marker))
    .sort((a, b) => a.id - b.id);
}

/** The question in a comment that has no record: its write's outcome is unknown, or it is a second or deleted copy. */
export async function findByMarker(app: App, event: EventOf<"ticked">): Promise<Found | undefined> {
  const [, owner, postKey, id] = /<!-- cord (\S+) (question:(\d+):\d+) -->\s*$/.exec(event.body) ?? [];
  if (!postKey || event.author !== (await app.botLogin())) return undefined;
  // Whoever can tick can also edit the marker, so it counts only for this issue's tree.
  const tree = (await findIssue(app.runtime, event.repo, event.number))?.tree;
  const node = tree?.find(Number(id));
  return node && tree && tree.id === owner ? { tree, node, postKey } : undefined;
}

function sinceTime(at: number): string {
  return new Date(at - SKEW_MS).toISOString().replace(/\.\d+Z/, "Z");
}

export function commentPost(
  writer: Writer,
  number: number,
  key: string,
  text: string,
  priority: Priority = "normal",
): Post<{ id: number }> {
  const { api, at } = writer.repo;
  const write = { ...at, body: marked(writer, key, text), request: { priority } };
  return {
    key,
    content: text,
    lookup: ({ id }) => commentLookup(id),
    create: async () => ({ id: (await api.rest.issues.createComment({ ...write, issue_number: number })).data.id }),
    async update({ id }) {
      if (!(await unlessMissing(api.rest.issues.updateComment({ ...write, comment_id: id })))) throw new Gone();
    },
    async find(since) {
      const query = { ...at, issue_number: number, since: sinceTime(since), per_page: 100 };
      const comments = await api.paginate(api.rest.issues.listComments, query);
      return (await ownCopies(writer, key, comments)).map(({ id }) => ({ id }));
    },
    remove: async ({ id }) => void (await unlessMissing(api.rest.issues.deleteComment({ ...at, comment_id: id }))),
  };
}

export function issuePost(writer: Writer, key: string, draft: IssueDraft, priority: Priority): Post<IssueRef> {
  const { api, at } = writer.repo;
  const { parentId, body, ...fields } = draft;
  return {
    key,
    content: null,
    lookup: ({ number }) => placeOf(writer.repo, number),
    async create() {
      const issue = { ...at, ...fields, body: marked(writer, key, body), parent_issue_id: parentId };
      const { data } = await api.rest.issues.create({ ...issue, request: { priority } });
      return { id: data.id, number: data.number };
    },
    async find(since) {
      const query = { ...at, creator: await writer.app.botLogin(), since: sinceTime(since), per_page: 100 };
      const issues = await api.paginate(api.rest.issues.listForRepo, { ...query, state: "all" });
      return (await ownCopies(writer, key, issues)).map(({ id, number }) => ({ id, number }));
    },
    async remove({ id, number }) {
      // Left attached, it would count in its parent's progress.
      const parent = parentId && (await unlessMissing(api.rest.issues.getParent({ ...at, issue_number: number })));
      if (parent && parent.data.id === parentId) {
        await unlessMissing(
          api.rest.issues.removeSubIssue({ ...at, issue_number: parent.data.number, sub_issue_id: id }),
        );
      }
      const closed = { state: "closed", state_reason: "not_planned", body: DUPLICATE } as const;
      await unlessMissing(api.rest.issues.update({ ...at, issue_number: number, ...closed, labels: [] }));
    },
  };
}
