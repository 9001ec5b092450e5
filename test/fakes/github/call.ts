// What a route's handler receives, and the replies it can give beyond plain JSON.
import type { Actor } from "./actions.ts";
import type { Issue, Repo, Token } from "./world.ts";

/** `repo` and `issue` are those that the path names. */
export type Call = Actor & {
  url: URL;
  accept: string;
  params: any;
  query: any;
  body: any;
  token: Token;
  repo: Repo;
  issue: Issue;
};

/** By operation id: what it needs (`none`, `jwt`, or a permission, to write unless it is a GET) and its handler. */
export type Routes = Record<string, [needs: string, handle: (call: Call) => unknown]>;

export const needing = (permission: string, handlers: Record<string, (call: Call) => unknown>): Routes =>
  Object.fromEntries(Object.entries(handlers).map(([id, handle]) => [id, [permission, handle]]));

export class Reply {
  status: number;
  body: unknown;
  headers: Record<string, string>;
  constructor(status: number, body?: unknown, headers: Record<string, string> = {}) {
    this.status = status;
    this.body = body;
    this.headers = headers;
  }
}

export const created = (body: unknown) => new Reply(201, body);
export const redirect = (location: string, status = 302) => new Reply(status, undefined, { location });
export const reaches = (token: Token, repo: Repo) =>
  repo.installation === token.installation && (token.repos?.includes(repo) ?? true);

/** One page of a list, with its Link header. Some lists come wrapped, under `key`, with their total. */
export function page<T>({ query, url }: Call, items: T[], render: (item: T) => unknown = (item) => item, key?: string) {
  const size = Math.min(query.per_page || 30, 100);
  const current = query.page || 1;
  const last = Math.ceil(items.length / size);
  const targets = {
    ...(current > 1 && { prev: current - 1, first: 1 }),
    ...(current < last && { next: current + 1, last }),
  };
  const links = Object.entries(targets).map(([relation, number]) => {
    const target = new URL(url);
    target.searchParams.set("page", String(number));
    return `<${target}>; rel="${relation}"`;
  });
  const shown = items.slice((current - 1) * size, current * size).map((item) => render(item));
  const body = key ? { total_count: items.length, [key]: shown } : shown;
  return new Reply(200, body, links.length ? { link: links.join(", ") } : {});
}

export function sorted<T extends { id: number; createdAt: number; updatedAt: number; comments?: unknown[] }>(
  items: T[],
  sort: string | undefined,
  direction: string,
) {
  const key = (item: T) => ({ updated: item.updatedAt, comments: item.comments?.length })[sort ?? ""] ?? item.createdAt;
  const ascending = items.toSorted((a, b) => key(a) - key(b) || a.id - b.id);
  return direction === "asc" ? ascending : ascending.reverse();
}
