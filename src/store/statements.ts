import { deepStrictEqual } from "node:assert";
import { type Compilable, CompiledQuery } from "kysely";
import { LRUCache } from "lru-cache";
import type { Db } from "./schema.ts";

type Value = string | number | null;
type Row = Record<string, Value>;
type Argument = Value | Value[] | Row[];

function valuesOf(parts: (Argument | Row)[], values: Value[] = []): Value[] {
  for (const part of parts) {
    if (typeof part === "object" && part) valuesOf(Object.values(part), values);
    else values.push(part);
  }
  return values;
}

/**
 * For the queries of every commit, which take longer to build than to run. The SQL is kept for each number of values,
 * so at most one argument may be a list, its rows must share one order of columns, and the query must use each value
 * once, in order, and have no others.
 */
export function statement<Args extends Argument[], Result>(
  build: (db: Db, ...args: Args) => Compilable<Result>,
): (db: Db, ...args: Args) => Promise<Result[]> {
  const texts = new LRUCache<string, string>({ max: 50 });
  return async (db, ...args) => {
    const values = valuesOf(args);
    const first = args.find(Array.isArray)?.[0];
    const columns = first instanceof Object ? Object.keys(first) : [];
    const shape = `${db.getExecutor().adapter.constructor.name} ${columns} ${values.length}`;
    let text = texts.get(shape);
    if (text === undefined) {
      const { sql, parameters } = build(db, ...args).compile();
      deepStrictEqual(parameters, values);
      text = sql;
      texts.set(shape, text);
    }
    return (await db.executeQuery<Result>(CompiledQuery.raw(text, values))).rows;
  };
}
