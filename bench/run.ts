import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { resolve } from "node:path";
import { Command, Option } from "commander";
import { bundle } from "../build.js";
import { search, waitingTrees } from "./at-rest.ts";
import { onGitHub, onSlack } from "./conversations.ts";
import { overhead } from "./overhead.ts";
import { inRepository } from "./processes.ts";
import { chart, json, markdown, type Results } from "./report.ts";
import { startUp } from "./start-up.ts";
import { timeAndMoney } from "./time-and-money.ts";
import { webhookBurst } from "./webhook-burst.ts";

const PARTS = {
  1: { title: "What people wait for and pay", measures: { timeAndMoney } },
  2: { title: "The runtime's own cost", measures: { overhead } },
  3: { title: "Each interface", measures: { webhookBurst, onGitHub, onSlack, startUp, waitingTrees, search } },
};

const command = new Command("npm run bench --")
  .description("Measures Cord beside its peers, with a scripted model.")
  .addOption(
    new Option("--parts <names...>", "by default all").choices([
      ...Object.keys(PARTS),
      ...Object.keys(PARTS[3].measures),
    ]),
  )
  .option("--rounds <count>", "how often to measure each figure", "3")
  .option("--json", "print JSON instead of Markdown")
  .option("--profile <folder>", "write CPU profiles of Cord in part 2, which slows it")
  .addOption(new Option("--publish", "write the results into docs/performance.md").conflicts(["parts", "profile"]));
const options = command.parse().opts();
if (!/^[1-9]\d*$/.test(options.rounds)) command.error("--rounds must be a whole number, 1 or more.");
const rounds = Number(options.rounds);
const profiles = options.profile && resolve(options.profile);
if (profiles) mkdirSync(profiles, { recursive: true });

await bundle(inRepository("dist"), { library: "bench/library.ts" });

const machine = `${availableParallelism()} cores (${cpus()[0]?.model}), ${process.platform}, Node ${process.versions.node}`;
const results: Results = {
  setting: `Medians of ${rounds} round${rounds > 1 ? "s" : ""} on ${machine}, ${new Date().toISOString().slice(0, 10)}.`,
  parts: [],
};
for (const [number, { title, measures }] of Object.entries(PARTS)) {
  const figures = [];
  for (const [name, measure] of Object.entries(measures)) {
    const wanted = options.parts?.some((part: string) => part === number || part === name) ?? true;
    if (wanted) figures.push(...(await measure({ rounds, profiles })));
  }
  if (figures.length > 0) results.parts.push({ title, figures });
}
console.log(options.json ? json(results) : markdown(results));

if (options.publish) {
  const page = inRepository("docs/performance.md");
  const between = /(?<=<!-- results -->\n).*(?=<!-- end of results -->)/s;
  const section = `\n![Cord's figures as a share of its peers'](performance.svg)\n\n${markdown(results)}\n\n`;
  writeFileSync(
    page,
    readFileSync(page, "utf8").replace(between, () => section),
  );
  writeFileSync(inRepository("docs/performance.svg"), chart(results));
}
