import type { Posted } from "../runtime/mirror.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { RepositoryHost, Services } from "../runtime/surface.ts";
import type { Tree } from "../tree/tree.ts";
import type { Node, Person } from "../tree/types.ts";
import type { Api } from "./api.ts";

/** What every part of this surface works with. */
export interface Slack extends Pick<Services, "runtime" | "defaults"> {
  api: Api;
  host?: RepositoryHost;
  /** Repositories by channel id. */
  links: ReadonlyMap<string, string>;
}

/** A message. `thread` is its own `ts` unless it is a reply. */
export interface Ref {
  ts: string;
  thread: string;
}

/** A tree's `setup.surfaces.slack`. Without `start`, the tree began elsewhere and only its questions are shown. */
export interface Place {
  channel: string;
  /** The repository as the link named it, which a rename leaves as it was. */
  linked?: string;
  start?: { key: string; status: Ref };
}

/** What is kept of each tree under its channel, so that neither a command nor a catch-up has to load them all. */
export interface Listing {
  treeId: string;
  createdAt: number;
  finishedAt?: number;
  /** The threads in which a reply could matter. */
  threads: string[];
  /** Its mirror gave up until Cord can post again. */
  stalled: boolean;
}

export function placeOf(tree: Tree): Place {
  return tree.setup.surfaces.slack as Place;
}

/** A lookup for records, and with a thread also a tree's `setup.place`. */
export function placeName(channel: string, thread?: string): string {
  return thread ? `slack:${channel}:${thread}` : `slack:${channel}`;
}

export async function listingsIn(runtime: Runtime, channel: string): Promise<Listing[]> {
  const rows = await runtime.records.find<Listing>(placeName(channel));
  return rows.map(({ value }) => value).sort((a, b) => b.createdAt - a.createdAt);
}

export function questionKey(node: Node): string {
  return `question ${node.id} ${node.question?.askedAt}`;
}

/** The tree that a thread belongs to, the node that it is about, and Cord's messages there by key. */
export async function threadAt(
  runtime: Runtime,
  channel: string,
  thread: string,
): Promise<{ tree: Tree; node: Node; posts: { key: string; ts?: string }[] } | undefined> {
  const name = placeName(channel, thread);
  const rows = await runtime.records.find<Posted<Ref>>(name);
  const treeId = rows[0]?.scope.split("/")[0];
  const tree = await (treeId ? runtime.tree(treeId) : runtime.treeAt(name));
  if (!tree) return undefined;
  const posts = rows.map(({ key, value }) => ({ key, ts: value.ref?.ts }));
  const questionId = placeOf(tree).start ? undefined : posts[0]?.key.split(" ")[1];
  return { tree, node: tree.find(Number(questionId)) ?? tree.root, posts };
}

/** Whether the tree must be kept out of its channel as things stand now. */
export async function isWithheld({ api, host, links }: Slack, tree: Tree): Promise<boolean> {
  const { repository } = tree.header;
  if (!repository) return false;
  const { channel, linked = repository.name } = placeOf(tree);
  const link = links.get(channel)?.toLowerCase();
  if (link !== linked.toLowerCase() && link !== repository.name.toLowerCase()) return true;
  if (!(await api.isShared(channel))) return false;
  return repository.private || (await host?.isPrivate(repository.name)) !== false;
}

export function isAsked(tree: Tree, { question }: Node, person: Person): boolean {
  if (person.surface !== "slack") return false;
  if (question?.to === undefined) return person.id === tree.setup.starter.id;
  // With a repository, `to` is a login there, which says nothing about who that is in Slack.
  return !tree.header.repository && question.to.replace(/^@/, "").toLowerCase() === person.name.toLowerCase();
}

/** An approval of writes, or anything in a restricted repository, needs access that Slack cannot vouch for. */
export function isForGitHub({ header: { repository } }: Tree, { question }: Node): boolean {
  return repository !== undefined && (repository.restricted === true || /^github:/.test(question?.subject ?? ""));
}

export function repositoryUrl(runtime: Runtime, tree: Tree): string | undefined {
  const surface = tree.header.repository?.surface ?? "";
  return surface in tree.setup.surfaces ? runtime.surfaces.get(surface)?.urlOf?.(tree) : undefined;
}
