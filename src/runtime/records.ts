import { readBlob, writeBlob } from "../store/blobs.ts";
import { lockRecord, type RecordRow, readRecords, writeRecord } from "../store/records.ts";
import type { Store } from "../store/schema.ts";
import type { Clock } from "./clock.ts";
import type { Committer } from "./committer.ts";
import type { Job } from "./jobs.ts";

/** Records in such a scope are pruned with their tree. */
export function treeScope(treeId: string, owner: string): string {
  return `${treeId}/${owner}`;
}

/** What surfaces remember for themselves, such as what they have posted. Values are JSON. */
export class Records {
  constructor(
    private readonly store: Store,
    private readonly committer: Committer,
  ) {}

  async get<Value>(scope: string, key: string): Promise<Value | undefined> {
    return (await readRecords<Value>(this.store.db, { scope, key }))[0]?.value;
  }

  async all<Value>(scope: string): Promise<Map<string, Value>> {
    return new Map((await readRecords<Value>(this.store.db, { scope })).map(({ key, value }) => [key, value]));
  }

  /** The records that were set with this `lookup`, in any scope. */
  find<Value>(lookup: string): Promise<RecordRow<Value>[]> {
    return readRecords(this.store.db, { lookup });
  }

  /** `undefined` deletes. `jobs` are enqueued in the same transaction. */
  set(
    scope: string,
    key: string,
    value: unknown,
    { lookup, jobs }: { lookup?: string; jobs?: Job[] } = {},
  ): Promise<void> {
    return this.committer.write((db) => writeRecord(db, { scope, key, value }, lookup), jobs);
  }

  /** Reads, changes and writes as one step, across all servers. `change` may be called twice. */
  update<Value>(scope: string, key: string, change: (value: Value | undefined) => Value, jobs?: Job[]): Promise<Value> {
    return this.committer.write(async (db) => {
      const value = change(await lockRecord<Value>(this.store, db, scope, key));
      await writeRecord(db, { scope, key, value });
      return value;
    }, jobs);
  }
}

/** Attachments and changed files, by the hash of their content. */
export class Blobs {
  constructor(
    private readonly store: Store,
    private readonly committer: Committer,
    private readonly clock: Clock,
  ) {}

  put(bytes: Uint8Array): Promise<string> {
    return this.committer.write((db) => writeBlob(db, bytes, this.clock.now()));
  }

  get(hash: string): Promise<Buffer> {
    return readBlob(this.store.db, hash);
  }
}
