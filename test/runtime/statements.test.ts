import { expect, onTestFinished, test } from "vitest";
import { IN_MEMORY, openSqlite } from "../../src/store/sqlite.ts";
import { statement } from "../../src/store/statements.ts";

async function database() {
  const { db } = await openSqlite(IN_MEMORY);
  onTestFinished(() => db.destroy());
  return db;
}

test("a statement is built once for each number of rows, and takes new values each time", async () => {
  const db = await database();
  let builds = 0;
  const add = statement((db, rows: { tree_id: string; key: string }[]) => {
    builds++;
    return db.insertInto("command_keys").values(rows);
  });
  const batches = [["a"], ["b'); --"], ["c", "d"], ["e"]];
  for (const keys of batches) {
    await add(
      db,
      keys.map((key) => ({ tree_id: "tree", key })),
    );
  }
  const saved = await db.selectFrom("command_keys").select("key").orderBy("key").execute();
  expect(saved.map(({ key }) => key)).toEqual(batches.flat());
  expect(builds).toBe(2);
});

test("rows whose columns come in another order are not mixed up", async () => {
  const db = await database();
  const add = statement((db, rows: { tree_id: string; key: string }[]) => db.insertInto("command_keys").values(rows));
  await add(db, [{ tree_id: "tree", key: "a" }]);
  await add(db, [{ key: "b", tree_id: "tree" }]);
  expect(await db.selectFrom("command_keys").select("tree_id").distinct().execute()).toEqual([{ tree_id: "tree" }]);
});

test("a query that uses its values in another order is refused", async () => {
  const swapped = statement((db, id: string, key: string) =>
    db.selectFrom("command_keys").selectAll().where("key", "=", key).where("tree_id", "=", id),
  );
  await expect(swapped(await database(), "tree", "key")).rejects.toThrow("deep-equal");
});
