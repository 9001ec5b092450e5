// Hooks into the two things that Cord takes from the real machine. They last as long as this process.
import { createPrivateKey, sign, webcrypto } from "node:crypto";
import Sqlite from "better-sqlite3";
import { privateKey } from "../fakes/github/app-routes.ts";

export interface Disk {
  connections: Set<Sqlite.Database>;
  /** Stands round every statement. */
  execute<Result>(sql: string, run: () => Result): Result;
}

let mounted: Disk | undefined;
const { exec, prepare } = Sqlite.prototype;

/** Connections opened from now on belong to this disk. */
export function mount(disk: Disk) {
  mounted = disk;
}

Sqlite.prototype.exec = function (this: Sqlite.Database, sql: string) {
  mounted!.connections.add(this);
  return exec.call(this, sql);
};

// A simulated crash loses nothing that the operating system holds, so waiting for the disk would show nothing.
Sqlite.prototype.pragma = function (this: Sqlite.Database, setting: string) {
  return exec.call(this, `pragma synchronous = off; pragma ${setting}; pragma synchronous = off`);
};

Sqlite.prototype.prepare = function (this: Sqlite.Database, sql: string) {
  const statement = prepare.call(this, sql);
  const disk = mounted!;
  if (!disk.connections.has(this)) return statement;
  return {
    reader: statement.reader,
    run: (parameters) => disk.execute(sql, () => statement.run(parameters)),
    all: (parameters) => disk.execute(sql, () => statement.all(parameters)),
  };
} as any;

// Web Crypto signs the app's tokens on other threads, which would finish in any order.
const key = createPrivateKey(privateKey());
let last = { text: "", signature: Buffer.alloc(0) };
Object.assign(webcrypto.subtle, {
  importKey: async () => key,
  async sign(_algorithm: unknown, _key: unknown, data: ArrayBuffer) {
    const bytes = Buffer.from(data);
    if (last.text !== bytes.toString()) last = { text: bytes.toString(), signature: sign("sha256", bytes, key) };
    return last.signature;
  },
});
