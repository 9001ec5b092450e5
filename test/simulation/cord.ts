// The real engine and surfaces as a process that can die at any statement, and is then started again.
import Sqlite from "better-sqlite3";
import { pino } from "pino";
import { SERVER_LANE } from "../../src/database.ts";
import { createEngine } from "../../src/engine.ts";
import type { Models } from "../../src/models/types.ts";
import type { Runtime } from "../../src/runtime/runtime.ts";
import { attachSurfaces } from "../../src/server.ts";
import { readSettings } from "../../src/settings.ts";
import { type Disk, mount } from "./machine.ts";
import { MINUTE, SECOND, type World } from "./world.ts";

export type Cord = ReturnType<typeof createCord>;

interface Surroundings {
  env: Record<string, string>;
  models: Models;
  /** `instantly` is for start-up, during which time stands still. */
  fetch(url: string, init: RequestInit, instantly: boolean): Promise<Response>;
}

const DISK_ERROR = "simulated disk error";
const never = () => new Promise<never>(() => {});

export function createCord(world: World, path: string) {
  let life: { runtime?: Runtime; crash(): void; end(): void; died: Promise<never> } | undefined;
  let reader: Sqlite.Database | undefined;

  async function start(surroundings: Surroundings) {
    let [alive, starting] = [true, true];
    const { promise: died, reject: announceDeath } = deferred();
    /** A dead process starts nothing, and never hears how what it had started ended. */
    const whileAlive = <Result>(run: () => Promise<Result>) =>
      alive ? run().finally(() => (alive ? undefined : never())) : never();

    function end() {
      alive = false;
      life = undefined;
      for (const connection of disk.connections) connection.close();
      announceDeath(new Error("Cord is down."));
    }
    function crash() {
      end();
      const downMs = world.between(100, 4 * MINUTE);
      world.act("cord", `is down for ${downMs / SECOND} s`);
      world.pauseAfter(downMs, () => start(surroundings));
    }
    const disk: Disk = {
      connections: new Set(),
      execute(sql, run) {
        if (!alive) throw new Error("Cord is down.");
        if (starting || sql === "rollback") return run();
        if (world.strikes("statement fails", sql === "commit" ? 0.01 : 0.0005)) {
          world.note("cord", `could not ${sql.slice(0, 60)}`);
          throw new Error(DISK_ERROR);
        }
        const result = run();
        if (!world.strikes("crash at a statement", sql === "commit" ? 0.008 : 0.0004)) return result;
        world.note("cord", `had just run: ${sql.slice(0, 60)}`);
        crash();
        throw new Error("Cord is down.");
      },
    };
    const clock = { now: world.now, after: (ms, run) => world.after(ms, () => alive && run()) };
    const models = { ...surroundings.models, call: (request) => whileAlive(() => surroundings.models.call(request)) };
    const fetch = (url, init = {}) => whileAlive(() => surroundings.fetch(String(url), init, starting));
    const log = Object.assign(pino({ level: "silent" }, { write() {} }), {
      error: ({ err }, message) => alive && world.note("log", `${message}: ${err?.message}`),
    });

    world.act("cord", "starts");
    mount(disk);
    const env = { ...surroundings.env, DATABASE_URL: path };
    const engine = await createEngine(readSettings(env), { lane: SERVER_LANE, log, clock, models });
    const surfaces = await attachSurfaces(engine, env, fetch);
    await engine.runtime.open();
    await Promise.all(surfaces.map((surface) => surface.start?.()));
    life = { runtime: engine.runtime, crash, end, died };
    starting = false;
  }

  return {
    start,
    get runtime() {
      return life?.runtime;
    },
    crashMaybe(fault: string, rate: number) {
      if (life && world.strikes(fault, rate)) life.crash();
    },
    /** Resolves once Cord has acknowledged what `hand` gives to its surface. */
    async deliver(surface: string, hand: (surface: any) => Promise<void>) {
      if (!life) throw new Error("Cord is down.");
      await Promise.race([hand(life.runtime!.surfaces.get(surface)), life.died]);
    },
    /** Reads what has been committed, from outside the process. */
    query(sql: string, ...parameters: unknown[]): any[] {
      reader ??= new Sqlite(path, { readonly: true });
      return reader.prepare(sql).all(parameters);
    },
    close() {
      reader?.close();
      life?.end();
    },
  };
}

function deferred() {
  let reject = (_error: Error) => {};
  const promise = new Promise<never>((_, fail) => {
    reject = fail;
  });
  promise.catch(() => {});
  return { promise, reject };
}
