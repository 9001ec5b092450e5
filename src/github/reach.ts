import { Rejected } from "../runtime/mirror.ts";
import { ToolError } from "../runtime/tool.ts";
import { Refusal } from "../tree/draft.ts";
import type { Tree } from "../tree/tree.ts";
import { sameName } from "./access.ts";
import { type App, refOf } from "./app.ts";
import { type Repo, Unreachable, unlessMissing } from "./client.ts";
import { homeOf } from "./home.ts";

/** Agents' requests leave the last of the hour's allowance to questions and answers. */
export const SPARINGLY = { request: { priority: "optional" } };

export type Issue = Awaited<ReturnType<Repo["api"]["rest"]["issues"]["get"]>>["data"];

/** The tree's repository, with the name and visibility that it has now. */
export async function ownRepo(app: App, tree: Tree, signal: AbortSignal): Promise<Repo> {
  const saved = homeOf(tree)?.repo;
  if (!saved) return app.repo(await app.repoNamed(tree.header.repository?.name ?? ""), signal);
  const { api, at, installation } = await app.currentRepo(saved, signal);
  const { data } = await api.rest.repos.get({ ...at, ...SPARINGLY });
  if (data.id !== saved.id) throw new ToolError("This tree's repository has moved, and another has its name.");
  return app.repo(refOf(data, installation), signal);
}

/** The repository that an agent named, if its tree may read it. */
export async function readableRepo(app: App, tree: Tree, name: string | undefined, signal: AbortSignal): Promise<Repo> {
  const own = await ownRepo(app, tree, signal);
  const atStart = homeOf(tree)?.repo ?? tree.header.repository;
  if (!name || sameName(name, own.name) || sameName(name, atStart.name)) return own;
  const listed = app.settings.readable.get(own.name.toLowerCase()) ?? [];
  if (!listed.some((other) => sameName(other, name))) {
    throw new ToolError(`This tree can read only ${[own.name, ...listed].join(", ")}.`);
  }
  const other = await app.repoNamed(name);
  if (other.private && !(own.private && atStart.private)) {
    throw new ToolError(`A public repository's tree cannot read ${name}, which is private.`);
  }
  return app.repo(other, signal);
}

/** GitHub follows a transferred issue to its new home, and lets a search name other repositories. */
export function isIn({ name }: Repo, { repository_url }: { repository_url: string }): boolean {
  return sameName(repository_url.split("/").slice(-2).join("/"), name);
}

/** Nothing, if it is missing or has left the repository. */
export async function issueIn(repo: Repo, number: number): Promise<Issue | undefined> {
  const reply = await unlessMissing(repo.api.rest.issues.get({ ...repo.at, issue_number: number, ...SPARINGLY }));
  return reply && isIn(repo, reply.data) && reply.data.number === number ? reply.data : undefined;
}

export function labelsOf({ labels }: { labels: (string | { name?: string })[] }): string[] {
  return labels.map((label) => (typeof label === "string" ? label : (label.name ?? "")));
}

/** Turns GitHub's refusals into words that an agent can act on. */
export function explainRefusal(error: unknown): never {
  if (error instanceof Unreachable) {
    throw new ToolError(
      error.status === 403
        ? "GitHub refused. The app may lack a permission that its owner has yet to grant."
        : "GitHub has no such thing there, or no longer keeps it.",
    );
  }
  throw error instanceof Rejected || error instanceof Refusal ? new ToolError(error.message) : error;
}
