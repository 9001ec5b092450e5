import { deepStrictEqual } from "node:assert";
import { type Compilable, CompiledQuery } from "kysely";
import { LRUCache } from "lru-cache";
import type { Db } from "./schema.ts";

type Value = string | number | null;
type Argument = Value | (Value | Record<string, Value>)[];

const valuesOf = (args: Argument[]): Value[] =>
  args.flat().flatMap((each) => (typeof each === "object" && each ? Object.values(each) : each));

/**
 * For the queries of every commit, which take longer to build than to run. The SQL is kept for each number of values,
 * so at most one argument may be a list, its rows must keep one order of columns, and the query must use each value
 * once, in order, and have no others.
 */
export function statement<Args extends Argument[], Row>(
  build: (db: Db, ...args: Args) => Compilable<Row>,
): (db: Db, ...args: Args) => Promise<Row[]> {
  const texts = new LRUCache<string, string>({ max: 50 });
  return async (db, ...args) => {
    const values = valuesOf(args);
    const shape = `${db.getExecutor().adapter.constructor.name} ${values.length}`;
    let text = texts.get(shape);
    if (text === undefined) {
      const { sql, parameters } = build(db, ...args).compile();
      deepStrictEqual(parameters, values);
      text = sql;
      texts.set(shape, text);
    }
    return (await db.executeQuery<Row>(CompiledQuery.raw(text, values))).rows;
  };
}
