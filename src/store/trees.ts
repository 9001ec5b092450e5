import type { SelectQueryBuilder } from "kysely";
import type { Changes } from "../tree/decide.ts";
import { Tree } from "../tree/tree.ts";
import type { Header, Node, SavedEntry, Span, State } from "../tree/types.ts";
import { type Db, inChunks, locksRows, type Schema, type Store } from "./schema.ts";
import { statement } from "./statements.ts";
import { type Loaded, TreeCache } from "./tree-cache.ts";

type Version = Pick<Schema["trees"], "id" | "version" | "header">;

export interface TreeSummary {
  id: string;
  place: string;
  state: State;
  updatedAt: number;
  header: Header;
  root: Node;
}

const versionsOf = (db: Db, ids: string[]): SelectQueryBuilder<Schema, "trees", Version> =>
  db.selectFrom("trees").select(["id", "version", "header"]).where("id", "in", ids).orderBy("id");
const readVersions = statement(versionsOf);
const lockVersions = statement((db, ids: string[]) => versionsOf(db, ids).forUpdate());

const readEntries = statement((db, treeId: string, node: number, attempt: number, from: number, to: number) =>
  db
    .selectFrom("entries")
    .select(["position", "at", "entry"])
    .where("tree_id", "=", treeId)
    .where("node", "=", node)
    .where("attempt", "=", attempt)
    .where("position", ">=", from)
    .where("position", "<", to)
    .orderBy("position"),
);

const addSetups = statement((db, rows: Schema["setups"][]) => db.insertInto("setups").values(rows));
const addEntries = statement((db, rows: Schema["entries"][]) => db.insertInto("entries").values(rows));

const putTrees = statement((db, rows: Schema["trees"][]) =>
  db
    .insertInto("trees")
    .values(rows)
    .onConflict((conflict) =>
      conflict.column("id").doUpdateSet(({ ref }) => ({
        state: ref("excluded.state"),
        version: ref("excluded.version"),
        updated_at: ref("excluded.updated_at"),
        header: ref("excluded.header"),
      })),
    ),
);

const putNodes = statement((db, rows: Schema["nodes"][]) =>
  db
    .insertInto("nodes")
    .values(rows)
    .onConflict((conflict) =>
      conflict
        .columns(["tree_id", "id"])
        .doUpdateSet(({ ref }) => ({ version: ref("excluded.version"), node: ref("excluded.node") })),
    ),
);

/**
 * Reads and writes trees. Recent ones stay in memory and are checked against their version on every use,
 * so a command reads only the nodes that another process has changed.
 */
export class Trees {
  private readonly cache: TreeCache = new TreeCache();

  constructor(readonly store: Store) {}

  async load(db: Db, ids: string[], { lock } = { lock: false }): Promise<Map<string, Loaded>> {
    const loaded = new Map<string, Loaded>();
    const versions = lock && locksRows(this.store) ? lockVersions : readVersions;
    await inChunks([...ids].sort(), async (chunk) => {
      for (const row of await versions(db, chunk)) {
        const known = this.cache.get(row.id) ?? (await this.empty(db, row.id, JSON.parse(row.header)));
        if (known.version < row.version) await this.catchUp(db, known);
        loaded.set(row.id, known);
      }
    });
    return loaded;
  }

  /** One statement, so that the header and the nodes come from the same commit. */
  private async catchUp(db: Db, known: Loaded): Promise<void> {
    const { id } = known.tree;
    const changed = db
      .selectFrom("nodes")
      .select(["id as position", "version", "node as json"])
      .where("tree_id", "=", id)
      .where("version", ">", known.version);
    const [head, ...nodes] = await db
      .selectFrom("trees")
      .select(({ lit }) => [lit<number>(0).as("position"), "version", "header as json"])
      .where("id", "=", id)
      .unionAll(changed)
      .orderBy("position")
      .execute();
    if (head?.position !== 0) return;
    this.remember(known, head.version, {
      header: JSON.parse(head.json),
      nodes: nodes.map(({ json }) => JSON.parse(json)),
    });
  }

  private async empty(db: Db, id: string, header: Header): Promise<Loaded> {
    const { setup } = await db.selectFrom("setups").select("setup").where("tree_id", "=", id).executeTakeFirstOrThrow();
    return { tree: new Tree(JSON.parse(setup), header), version: 0 };
  }

  /** Call only with changes that have been committed. */
  remember(known: Loaded, version: number, changes: Pick<Changes, "header" | "nodes">): void {
    if (known.version >= version) return;
    known.tree.absorb(changes);
    known.version = version;
    this.cache.set(known);
  }

  /** Each `tree` is a layer of changes over the saved one, and `version` is its new version. */
  async save(db: Db, changed: (Loaded & { entries: SavedEntry[] })[], now: number): Promise<void> {
    const trees = changed.map(({ tree, version }) => ({
      id: tree.id,
      place: tree.setup.place,
      state: tree.root.state,
      version,
      created_at: tree.header.createdAt,
      updated_at: now,
      header: JSON.stringify(tree.header),
    }));
    const setups = changed
      .filter(({ version }) => version === 1)
      .map(({ tree }) => ({ tree_id: tree.id, setup: JSON.stringify(tree.setup) }));
    const nodes = changed.flatMap(({ tree, version }) =>
      tree.changed().map((node) => ({ tree_id: tree.id, id: node.id, version, node: JSON.stringify(node) })),
    );
    const entries = changed.flatMap(({ tree, entries }) =>
      entries.map(({ node, attempt, index, at, entry }) => ({
        tree_id: tree.id,
        node,
        attempt,
        position: index,
        at,
        entry: JSON.stringify(entry),
      })),
    );

    // First, so that of two servers starting the same tree one fails here.
    await inChunks(setups, (rows) => addSetups(db, rows));
    await inChunks(trees, (rows) => putTrees(db, rows));
    await inChunks(nodes, (rows) => putNodes(db, rows));
    await inChunks(entries, (rows) => addEntries(db, rows));
  }

  async entries(treeId: string, { node, attempt, from, to }: Span): Promise<SavedEntry[]> {
    if (from >= to) return [];
    const rows = await readEntries(this.store.db, treeId, node, attempt, from, to);
    return rows.map(({ position, at, entry }) => ({ node, attempt, index: position, at, entry: JSON.parse(entry) }));
  }

  /** Newest first. A corrupt tree is left out, unless its own place is asked for. */
  async list(filter: { place?: string; unfinished?: boolean; limit?: number } = {}): Promise<TreeSummary[]> {
    let query = this.store.db
      .selectFrom("trees")
      .innerJoin("nodes", (join) => join.onRef("nodes.tree_id", "=", "trees.id").on("nodes.id", "=", 1))
      .select(["trees.id", "place", "state", "updated_at", "header", "node"])
      .orderBy("created_at", "desc");
    if (filter.place !== undefined) query = query.where("place", "=", filter.place);
    if (filter.unfinished) query = query.where("state", "in", ["pending", "active", "waiting", "paused"]);
    if (filter.limit !== undefined) query = query.limit(filter.limit);
    return (await query.execute()).flatMap(({ id, place, state, updated_at: updatedAt, header, node }) => {
      try {
        return { id, place, state: state as State, updatedAt, header: JSON.parse(header), root: JSON.parse(node) };
      } catch (error) {
        if (filter.place !== undefined) throw error;
        return [];
      }
    });
  }
}

export async function hasKey(db: Db, treeId: string, key: string): Promise<boolean> {
  const query = db.selectFrom("command_keys").select("key").where("tree_id", "=", treeId).where("key", "=", key);
  return (await query.executeTakeFirst()) !== undefined;
}

export async function saveKey(db: Db, treeId: string, key: string): Promise<void> {
  await db.insertInto("command_keys").values({ tree_id: treeId, key }).execute();
}
