// The fake's state. Tests may read it, and change it directly when no webhook should tell of the change.
import { Git } from "./git.ts";

export type Clock = { now(): number; after(ms: number, run: () => void): () => void };
export type Role = "admin" | "maintain" | "write" | "triage" | "read" | "none";
export type Member = { role: Role; association?: string };
export type Label = { id: number; name: string; color: string; description: string | null };
export type Reaction = { id: number; user: string; content: string; createdAt: number };
export type Post = {
  id: number;
  author: string;
  body: string;
  createdAt: number;
  updatedAt: number;
  reactions: Reaction[];
  lastEdit?: { editor: string; at: number };
};
export type Comment = Post & { issue: Issue };
export type IssueEvent = { id: number; event: string; actor: string; at: number; details: object };
export type ReviewComment = { id: number; path: string; line: number; body: string };
export type Review = {
  id: number;
  author: string;
  state: "APPROVED" | "CHANGES_REQUESTED" | "COMMENTED";
  body: string;
  at: number;
  commit: string;
  comments: ReviewComment[];
};
export type Pull = { id: number; head: string; headSha: string; base: string; draft: boolean; reviews: Review[] };
export type Issue = Post & {
  repo: Repo;
  number: number;
  title: string;
  state: "open" | "closed";
  stateReason: string | null;
  closedBy?: string;
  closedAt?: number;
  locked: boolean;
  labels: string[];
  assignees: string[];
  comments: Comment[];
  events: IssueEvent[];
  parent?: Issue;
  children: Issue[];
  blockedBy: Issue[];
  pull?: Pull;
  deleted?: boolean;
  movedTo?: Issue;
};
export type Job = { id: number; name: string; conclusion: string; log: string };
export type Run = { id: number; name: string; branch: string; sha: string; actor: string; at: number; jobs: Job[] };
export type Installation = {
  id: number;
  account: string;
  removed: boolean;
  createdAt: number;
  creationTimes: number[];
};
export type Repo = {
  id: number;
  owner: string;
  name: string;
  formerNames: string[];
  private: boolean;
  archived: boolean;
  /** Its owner's plan has no draft pull requests. */
  lacksDrafts?: boolean;
  defaultBranch: string;
  installation: Installation;
  members: Record<string, Member>;
  labels: Label[];
  issues: Issue[];
  runs: Run[];
  git: Git;
};
export type Permissions = Record<string, string>;
export type Token = { installation: Installation; expiresAt: number; permissions: Permissions; repos?: Repo[] };
export type Download = { bytes: Uint8Array; type: string; expiresAt: number };
export type Settings = {
  url: string;
  clock: Clock;
  permissions: Permissions;
  events: string[];
  /** False is GitHub Enterprise Server 3.17: no sub-issues and no dependencies. */
  subIssues: boolean;
  rateLimits: boolean;
};

/** An error reply from GitHub. */
export class Refusal extends Error {
  status: number;
  details: { errors?: object[]; headers?: Record<string, string> };
  constructor(status: number, message: string, details: Refusal["details"] = {}) {
    super(message);
    this.status = status;
    this.details = details;
  }
}

export function found<T>(value: T | undefined | null | false): T {
  if (!value) throw new Refusal(404, "Not Found");
  return value;
}

export function invalid(message: string, code = "custom"): never {
  throw new Refusal(422, `Validation Failed: ${message}`, { errors: [{ code, message }] });
}

export const same = (a: string, b: string) => a.toLowerCase() === b.toLowerCase();
export const fullName = (repo: Repo) => `${repo.owner}/${repo.name}`;
export const liveIssues = (repo: Repo) => repo.issues.filter((issue) => !issue.deleted && !issue.movedTo);
export const memberOf = (repo: Repo, login: string): Member =>
  Object.entries(repo.members).find(([name]) => same(name, login))?.[1] ?? { role: repo.private ? "none" : "read" };
export const canWrite = (repo: Repo, login: string) =>
  ["admin", "maintain", "write"].includes(memberOf(repo, login).role);

export const APP = { id: 4242, slug: "cord", clientId: "Iv1.fake", bot: "cord[bot]", secret: "fake-webhook-secret" };

export class World {
  settings: Settings;
  installations: Installation[] = [];
  repos: Repo[] = [];
  tokens = new Map<string, Token>();
  downloads = new Map<string, Download>();
  attachments = new Map<string, { repo: Repo; bytes: Uint8Array; type: string }>();
  /** Webhooks caused by the action in progress. */
  outbox: { event: string; payload: any }[] = [];
  #userIds = new Map<string, number>();
  // Far above any issue number, so that passing one for the other fails.
  #lastId = 5_000_000_000;

  constructor(settings: Settings) {
    this.settings = settings;
  }

  nextId = () => ++this.#lastId;

  /** GitHub keeps whole seconds. */
  now = () => Math.floor(this.settings.clock.now() / 1000) * 1000;

  userId(login: string) {
    const key = login.toLowerCase();
    if (!this.#userIds.has(key)) this.#userIds.set(key, 1000 + this.#userIds.size);
    return this.#userIds.get(key)!;
  }

  addRepo(name: string, options: Partial<Pick<Repo, "private" | "defaultBranch" | "members">>) {
    const [owner, shortName] = name.split("/") as [string, string];
    let installation = this.installations.find(({ account, removed }) => same(account, owner) && !removed);
    if (!installation) {
      installation = {
        id: 101 + this.installations.length,
        account: owner,
        removed: false,
        createdAt: this.now(),
        creationTimes: [],
      };
      this.installations.push(installation);
    }
    const repo: Repo = {
      id: this.nextId(),
      owner,
      name: shortName,
      formerNames: [],
      private: options.private ?? true,
      archived: false,
      defaultBranch: options.defaultBranch ?? "main",
      installation,
      members: {
        admin: { role: "admin", association: "OWNER" },
        maintainer: { role: "write", association: "CONTRIBUTOR" },
        teammate: { role: "write", association: "MEMBER" },
        reader: { role: "read", association: "MEMBER" },
        ...options.members,
      },
      labels: [],
      issues: [],
      runs: [],
      git: new Git(),
    };
    this.repos.push(repo);
    return repo;
  }

  /** A link that needs no token and lasts five minutes. */
  signedUrl(name: string, bytes: Uint8Array, type: string) {
    const path = `/signed/${this.nextId()}/${name}`;
    this.downloads.set(path, { bytes, type, expiresAt: this.now() + 300_000 });
    return `${this.settings.url}${path}?jwt=signed`;
  }
}
