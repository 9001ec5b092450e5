import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createEngine } from "../../src/engine.ts";
import { createLog, secretsIn } from "../../src/log.ts";
import { SettingsError } from "../../src/runtime/env.ts";
import { readSettings } from "../../src/settings.ts";
import { printable, renderTree } from "../../src/terminal/render.ts";
import { formatDollars } from "../../src/tree/view.ts";
import { checks } from "./checks.ts";
import { BUDGET_MICROS, evaluate } from "./evaluate.ts";

async function main(args: string[], folder: string) {
  const names = args.filter((arg) => arg !== "--yes");
  const unknown = names.find((name) => !checks.some((check) => check.name === name));
  if (unknown)
    throw new SettingsError(`There is no check ${unknown}. Choose from:\n${checks.map(({ name }) => name).join("\n")}`);
  const chosen = checks.filter(({ name }) => names.length === 0 || names.includes(name));
  // The team's own MCP servers stay out of it: one check plants instructions on purpose.
  const settings = {
    ...readSettings({ ...process.env, DATABASE_URL: join(folder, "cord.db") }),
    mcpServers: undefined,
  };
  console.log(
    `Checks: ${chosen.length}, on ${settings.models.standard}, at ${formatDollars(BUDGET_MICROS)} each at most: ` +
      `${formatDollars(chosen.length * BUDGET_MICROS)} in all. Only a web search, which none needs, can pass a budget.`,
  );
  if (!args.includes("--yes"))
    throw new SettingsError(`Nothing was spent. To start: npm run eval -- ${[...names, "--yes"].join(" ")}`);

  const engine = await createEngine(settings, {
    lane: "eval",
    log: createLog("error", secretsIn(process.env, settings)),
  });
  let spentMicros = 0;
  let passed = 0;
  try {
    await engine.runtime.open();
    for (const check of chosen) {
      const { tree, unmet } = await evaluate(engine, check);
      spentMicros += tree.header.spentMicros;
      if (unmet.length === 0) passed++;
      console.log(
        unmet.length === 0
          ? `✓ ${check.name}`
          : `✗ ${check.name}. Expected: ${printable(unmet.join("; "))}\n${renderTree(tree)}\n`,
      );
    }
  } finally {
    await engine.close(0);
  }
  console.log(`${passed} of ${chosen.length} passed, for ${formatDollars(spentMicros)}.`);
  return passed === chosen.length ? 0 : 1;
}

const folder = mkdtempSync(join(tmpdir(), "cord-eval-"));
try {
  process.exitCode = await main(process.argv.slice(2), folder);
} catch (error) {
  if (!(error instanceof SettingsError)) throw error;
  console.error(error.message);
  process.exitCode = 2;
} finally {
  rmSync(folder, { recursive: true });
}
