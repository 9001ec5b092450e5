#!/usr/bin/env node
import { Command } from "commander";
import { SettingsError } from "./runtime/env.ts";

// Each command loads its own code, so that none waits for the others' libraries.
const cord = new Command("cord")
  .description("Agents that grow a tree of tasks from a goal.")
  .showHelpAfterError("Try cord --help.");

cord
  .command("serve")
  .description("run the GitHub App and the Slack bot")
  .action(async () => (await import("./cli/serve.ts")).serve());

cord
  .command("run")
  .description("run a goal here, with this checkout as the repository")
  .argument("<goal...>", "the goal in words, or a plan file")
  .option("--budget <usd>", "the most to spend")
  .option("--model <id>", "the model for the standard tier")
  .option("--max-nodes <count>", "the most nodes in the tree")
  .option("--concurrency <count>", "the most model calls at once")
  .option("--json", "print the finished tree as JSON")
  .action(async (goal, options) => (await import("./cli/run.ts")).run(goal, options));

cord
  .command("resume")
  .description("carry on with an interrupted run")
  .argument("[tree]", "its id; by default the latest unfinished one")
  .option("--budget <usd>", "a new total budget")
  .option("--concurrency <count>", "the most model calls at once")
  .option("--json", "print the finished tree as JSON")
  .action(async (tree, options) => (await import("./cli/run.ts")).resume(tree, options));

cord
  .command("mcp")
  .description("serve Cord over stdio, with the MCP client as the root agent")
  .argument("[goal...]", "by default the client gives it")
  .action(async (goal) => (await import("./cli/mcp.ts")).mcp(goal));

cord
  .command("list")
  .description("list trees, newest first")
  .option("--json", "print JSON")
  .action(async (options) => (await import("./cli/inspect.ts")).list(options));

cord
  .command("show")
  .description("show one tree")
  .argument("[tree]", "its id, or the start of it; by default the latest")
  .option("--json", "print JSON")
  .action(async (tree, options) => (await import("./cli/inspect.ts")).show(tree, options));

cord
  .command("ui")
  .description("serve the read-only inspector on this machine")
  .option("--port <port>", "by default a free one")
  .action(async (options) => (await import("./cli/inspect.ts")).ui(options));

cord
  .command("backup")
  .description("copy the database, safely while Cord runs")
  .argument("<file>", "where to write the copy")
  .action(async (file) => (await import("./cli/maintain.ts")).backup(file));

cord
  .command("prune")
  .description("delete trees that finished long ago")
  .option("--days <days>", "how long ago", "90")
  .option("--yes", "delete them, instead of saying what would go")
  .action(async (options) => (await import("./cli/maintain.ts")).prune(options));

cord
  .command("move")
  .description("copy the SQLite database into an empty PostgreSQL one")
  .argument("<url>", "postgres://…")
  .action(async (url) => (await import("./cli/move.ts")).move(url));

cord
  .command("doctor")
  .description("check the set-up, and say how to fix it")
  .action(async () => (await import("./cli/doctor.ts")).doctor());

try {
  await cord.parseAsync();
} catch (error) {
  if (!(error instanceof SettingsError)) throw error;
  console.error(error.message);
  process.exitCode = 2;
}
