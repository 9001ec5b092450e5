import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { openStore } from "../database.ts";
import { createEngine, type Engine } from "../engine.ts";
import { createLog, secretsIn } from "../log.ts";
import { defaultSetup } from "../runtime/defaults.ts";
import { type Env, SettingsError } from "../runtime/env.ts";
import { treeIdFor } from "../runtime/runtime.ts";
import { localEnv, readSettings, readStorageSettings } from "../settings.ts";
import { Trees } from "../store/trees.ts";
import { checkoutSurface, hasCommit, leaveBranch, pinCheckout, unpinCheckout } from "../terminal/checkout.ts";
import { type Flags, withFlags } from "../terminal/flags.ts";
import { follow, type Stop } from "../terminal/follow.ts";
import { GitError } from "../terminal/git.ts";
import { readGoal } from "../terminal/goal.ts";
import { printable, printableJson, treeJson } from "../terminal/render.ts";
import { BUDGET_SUBJECT } from "../tree/budget.ts";
import { isCordsOwn, isFinished, type Tree } from "../tree/tree.ts";
import { type Person, ROOT } from "../tree/types.ts";

const PLACE_PREFIX = "terminal:";
const STARTER: Person = { surface: "terminal", id: "user", name: "the user" };
/** A call that is cut off is charged as reserved and must be made again, so it is worth a short wait. */
const STOP_GRACE_MS = 20_000;
const EXIT = { failed: 1, unanswered: 3, account: 3, interrupted: 130 };

const folder = process.cwd();
const say = (text: string): void => console.error(printable(text));

export async function run(words: string[], flags: Flags): Promise<void> {
  const goal = await readGoal(words);
  const place = `${PLACE_PREFIX}${randomUUID()}`;
  const engine = await openEngine(localEnv(process.env), flags, place);
  await carryOut(engine, flags, async () => {
    // The first model call needs to know whether commands can run, so find out while git works.
    void engine.sandbox();
    const pinned = await pinCheckout(folder, treeIdFor(place)).catch((error: unknown) => {
      if (!(error instanceof GitError)) throw error;
      throw new SettingsError(
        `Cord cannot read this checkout. Fix it, or run Cord in another folder.\n${error.message}`,
      );
    });
    const base = defaultSetup(engine.defaults, { place, starter: STARTER, surfaces: {} });
    const setup = { ...base, instructions: pinned?.instructions ?? "" };
    const outcome = await engine.runtime.start({ goal, setup, repository: pinned?.repository }, place);
    if (outcome.status === "refused") {
      if (pinned) await unpinCheckout(folder, treeIdFor(place));
      throw new SettingsError(outcome.reason);
    }
    if (!pinned) say("Agents have no files to read, because git finds no checkout with a commit here.");
    return outcome.tree.id;
  });
}

export async function resume(wanted: string | undefined, flags: Flags): Promise<void> {
  const { id, setup, header, root } = await findRun(wanted);
  if (header.repository && !(await hasCommit(folder, header.repository.commit))) {
    throw new SettingsError(`That run needs its checkout of ${header.repository.name}. Resume it from there.`);
  }
  const { standard: CORD_MODEL, fast: CORD_MODEL_FAST, deep: CORD_MODEL_DEEP } = setup.models;
  const engine = await openEngine(
    { ...localEnv(process.env), CORD_MODEL, CORD_MODEL_FAST, CORD_MODEL_DEEP },
    flags,
    setup.place,
  );
  await carryOut(engine, flags, async () => {
    const { runtime, defaults } = engine;
    if (flags.budget && !isFinished(root)) {
      const outcome = await runtime.submit(id, { type: "budget", micros: defaults.budgetMicros, by: STARTER });
      if (outcome.status === "refused") throw new SettingsError(`--budget is too low. ${outcome.reason}`);
    }
    // Cuts short any wait for the provider. With none it is refused, which does no harm.
    await runtime.submit(id, { type: "resume", node: ROOT });
    return id;
  });
}

async function openEngine(env: Env, flags: Flags, lane: string): Promise<Engine> {
  return withFlags(env, flags, async (flagged) => {
    const settings = readSettings(flagged);
    const log = createLog(settings.logLevel ?? "error", secretsIn(env, settings));
    const engine = await createEngine(settings, { lane, log });
    engine.runtime.attach(checkoutSurface(folder));
    return engine;
  });
}

async function findRun(wanted?: string): Promise<Tree> {
  const { databaseUrl } = readStorageSettings(localEnv(process.env));
  const none = `${databaseUrl} holds no ${wanted ? `run ${wanted}` : "unfinished run"}. Resume from the folder where it began, or see cord list.`;
  if (!existsSync(databaseUrl)) throw new SettingsError(none);
  const store = await openStore(databaseUrl);
  try {
    const trees = new Trees(store);
    const [first, second] = (await trees.list({ unfinished: !wanted })).filter(
      ({ id, place }) => place.startsWith(PLACE_PREFIX) && id.startsWith(wanted?.trim().toLowerCase() ?? ""),
    );
    if (wanted && second) throw new SettingsError(`Several runs begin with ${wanted}. Give more of the id.`);
    const found = first && (await trees.load(store.db, [first.id])).get(first.id);
    if (!found) throw new SettingsError(none);
    return found.tree;
  } finally {
    await store.db.destroy();
  }
}

/** Runs the tree whose id `prepare` gives, for as long as it can go on, and reports how it stands. */
async function carryOut(engine: Engine, { json }: Flags, prepare: () => Promise<string>): Promise<void> {
  const { runtime } = engine;
  const interrupt = new AbortController();
  const onSignal = (): void => (interrupt.signal.aborted ? process.exit(EXIT.interrupted) : interrupt.abort());
  process.on("SIGINT", onSignal).on("SIGTERM", onSignal);
  let report: { tree: Tree; branch?: string };
  try {
    const tree = (await runtime.tree(await prepare())) as Tree;
    const [stop] = await Promise.all([follow(runtime, tree, interrupt.signal), runtime.open()]);
    report = { tree };
    if (stop.why !== "finished") {
      process.exitCode = EXIT[stop.why];
      say(howToResume(tree, stop));
    } else if (tree.root.state === "complete") {
      if (!json) console.log(printable(tree.root.result ?? ""));
      report.branch = await deliverChanges(engine, tree);
    } else {
      process.exitCode = EXIT.failed;
      say(`The run ${tree.root.state === "failed" ? "failed" : "was cancelled"}. ${tree.root.reason}`);
      if (tree.header.repository) await unpinCheckout(folder, tree.id);
    }
    if (stop.why !== "finished" && tree.header.reservedMicros > 0) {
      say("Waiting for the model calls in flight, to keep their replies. Ctrl-C stops at once.");
    }
  } finally {
    interrupt.abort();
    await engine.close(STOP_GRACE_MS);
  }
  if (json) console.log(printableJson({ ...treeJson(report.tree), branch: report.branch ?? null }));
}

function howToResume({ id }: Tree, stop: Stop): string {
  const command = `cord resume ${id}`;
  if (stop.why === "account") return `Stopped by ${stop.reason}\nOnce that is fixed, carry on with: ${command}`;
  if (stop.why !== "unanswered") return `Interrupted. Carry on with: ${command}`;
  const { question } = stop;
  return [
    `The input holds no answer to #${question.id}. Answer it with: ${command}`,
    isCordsOwn(question) && "From a pipe, this question takes an option's words, and not its number.",
    question.question?.subject === BUDGET_SUBJECT && "Adding --budget USD sets a new total.",
  ]
    .filter(Boolean)
    .join("\n");
}

async function deliverChanges(engine: Engine, tree: Tree): Promise<string | undefined> {
  if (!tree.header.repository) return undefined;
  try {
    const branch = await leaveBranch(folder, tree, (head) => engine.workspaceOf(tree).changes(head));
    await unpinCheckout(folder, tree.id);
    if (branch) say(`\nThe changes are on the branch ${branch}. See them with: git show ${branch}`);
    return branch;
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    process.exitCode = EXIT.failed;
    say(`The changes are saved, but have no branch. ${error.message}\nTry again with: cord resume ${tree.id}`);
    return undefined;
  }
}
