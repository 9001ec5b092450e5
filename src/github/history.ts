import { type Repo, unlessMissing } from "./client.ts";
import { isPerson } from "./events.ts";

/** One line of an issue's history. Webhooks come late and twice; these have an order and an id. */
export interface Happening {
  id: number;
  action: string;
  at: number;
  /** Absent for a bot. */
  login?: string;
  label?: string;
}

interface IssueEvent {
  id: number;
  event: string;
  created_at: string;
  actor: { login: string; type: string } | null;
  label?: { name: string | null };
}

export function happeningOf({ id, event, created_at, actor, label }: IssueEvent): Happening {
  const login = isPerson(actor) ? actor.login : undefined;
  return { id, action: event, at: Date.parse(created_at), login, label: label?.name ?? undefined };
}

/** Oldest first. */
export async function historyOf({ api, at }: Repo, number: number): Promise<Happening[]> {
  const events = await unlessMissing(
    api.paginate(api.rest.issues.listEvents, { ...at, issue_number: number, per_page: 100 }),
  );
  return (events ?? []).map(happeningOf).sort((a, b) => a.id - b.id);
}

/** Who last changed the body of an issue or a comment, and when. Only GraphQL tells. */
export async function lastEditOf({ api }: Repo, nodeId: string): Promise<{ login?: string; at: number } | undefined> {
  const { node } = await api.graphql<{ node?: { lastEditedAt?: string; editor?: { login: string; type: string } } }>(
    "query($id: ID!) { node(id: $id) { ... on Comment { lastEditedAt editor { login type: __typename } } } }",
    { id: nodeId },
  );
  if (!node?.lastEditedAt) return undefined;
  return { login: isPerson(node.editor) ? node.editor.login : undefined, at: Date.parse(node.lastEditedAt) };
}
