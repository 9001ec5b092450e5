import type { Runtime } from "../runtime/runtime.ts";
import type { Tree } from "../tree/tree.ts";
import type { Node } from "../tree/types.ts";
import { type Repo, unlessMissing } from "./client.ts";
import type { Config } from "./config.ts";
import { homeOf, notesScope } from "./home.ts";

export const ROLES = ["triage", "write", "maintain", "admin"] as const;
export const LOGIN = /^[A-Za-z\d][\w-]{0,38}$/;
/** Begins the subject of every approval that lets Cord write to GitHub. */
export const WRITE_SUBJECT = "github:";

/** Everyone with at least this role, or exactly these logins. */
export type Who = (typeof ROLES)[number] | string[];

export interface Access {
  login: string;
  /** An index into `ROLES`, or -1. */
  rank: number;
}

export function sameName(a: string | undefined, b: string | undefined): boolean {
  return a !== undefined && a.toLowerCase() === b?.toLowerCase();
}

/** Always asked of GitHub: a payload's `author_association` says nothing about permission. */
export async function accessOf({ api, at }: Repo, login: string): Promise<Access> {
  const reply = await unlessMissing(api.rest.repos.getCollaboratorPermissionLevel({ ...at, username: login }));
  const { role_name: role, permission } = reply?.data ?? {};
  return { login, rank: ROLES.findLastIndex((name) => name === role || name === permission) };
}

export function isAmong({ login, rank }: Access, who: Who): boolean {
  return Array.isArray(who) ? who.some((name) => sameName(name, login)) : rank >= ROLES.indexOf(who);
}

/** Whether the settings ask more of people than another surface, which knows no roles or logins, could check. */
export function isRestricted(config: Config): boolean {
  return [config.who_may_start, config.who_may_answer].some((who) => who !== "write" && who !== "triage");
}

/** Whatever `cord.yml` says of who may answer, nobody can have Cord write what they could not write themselves. */
export function objectionTo(access: Access, { question }: Node): string | undefined {
  const isBeyondThem = question?.subject?.startsWith(WRITE_SUBJECT) && !isAmong(access, "write");
  return isBeyondThem ? "Only someone with write access to this repository can answer that." : undefined;
}

export function starterOf({ setup: { starter } }: Tree): string | undefined {
  return starter.surface === "github" ? starter.id : undefined;
}

/** The login that an agent named for a question, if that is the issue's author or a member of the repository. */
export async function namedFor(runtime: Runtime, repo: Repo, tree: Tree, node: Node): Promise<string | undefined> {
  const to = node.question?.to?.trim().replace(/^@/, "");
  const { author } = homeOf(tree);
  if (sameName(to, "author") || sameName(to, author)) return author;
  if (!to || !LOGIN.test(to)) return undefined;
  const [scope, key] = [notesScope(tree.id), `member ${to.toLowerCase()}`];
  let isMember = await runtime.records.get<boolean>(scope, key);
  if (isMember === undefined) {
    // Everyone has read permission on a public repository, but only its members can be assigned.
    isMember = !!(await unlessMissing(repo.api.rest.issues.checkUserCanBeAssigned({ ...repo.at, assignee: to })));
    await runtime.records.set(scope, key, isMember);
  }
  return isMember ? to : undefined;
}
