// One run: people ask for work while everything fails, the faults stop, and the promise is checked.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fullName } from "../fakes/github/world.ts";
import { BOT_TOKEN, SIGNING_SECRET } from "../fakes/slack/workspace.ts";
import { type Cord, createCord } from "./cord.ts";
import { createModel, PLANS } from "./model.ts";
import { play, type Story } from "./people.ts";
import { checkStory } from "./promise.ts";
import { createServices, type Services } from "./services.ts";
import { createWorld, MINUTE, SECOND, type World } from "./world.ts";

/** Longer than a round of catching up, and than anything is late. */
const QUIET_MS = 6 * MINUTE;
const STUCK_AFTER_MS = 180 * MINUTE;
/** Every so often, enough trees start at once to pass GitHub's limit for a minute. */
const RUSH = { everySeeds: 200, trees: 10 };
const HABITS = ["answers", "answers", "answers", "follows up", "stops", "ignores"] as const;
const USUAL_PLANS = Object.keys(PLANS).filter((plan) => plan !== "wide");

function cast(world: World, { github, slack }: Services, isRush: boolean): Story[] {
  const surfaces = isRush ? "github" : world.pick(["github", "github", "slack", "slack", "both"]);
  const member = slack.person("member");
  const count = isRush ? RUSH.trees : world.chance(0.1) ? 2 : 1;
  return Array.from({ length: count }, (_, at) => {
    const files = { ".github/cord.yml": "change_code: false" };
    const repo = surfaces === "slack" ? undefined : github.addRepo(`acme/repo${at}`, { files });
    const channel = surfaces === "github" ? undefined : slack.channel(`channel${at}`);
    const starts = [...(repo ? ["label", "label", "comment"] : []), ...(channel ? ["command", "mention"] : [])];
    const start = world.pick(starts) as Story["start"];
    return {
      goal: `Goal ${isRush ? "wide" : world.pick(USUAL_PLANS)} ${at}`,
      start,
      habit: repo && start !== "mention" && count === 1 && world.chance(0.1) ? "hides" : world.pick(HABITS),
      answers: [],
      repo,
      channel,
      member,
    };
  });
}

function envFor({ github, slack }: Services, [first, ...rest]: Story[]) {
  const links = [first!, ...rest].flatMap(({ repo, channel }) =>
    repo && channel ? `${channel.id}=${fullName(repo)}` : [],
  );
  return {
    ANTHROPIC_API_KEY: "unused",
    ...(first!.repo && github.env),
    ...(first!.channel && {
      SLACK_BOT_TOKEN: BOT_TOKEN,
      SLACK_SIGNING_SECRET: SIGNING_SECRET,
      SLACK_API_URL: slack.apiUrl(),
      CORD_SLACK_CHANNELS: links.join(),
    }),
  };
}

async function runToRest(world: World, cord: Cord) {
  const due = () =>
    cord.query("select kind from jobs where kind not like '%catch-up%' and at < ?", world.now() + 60 * MINUTE);
  const isAtRest = () => cord.runtime && world.now() > world.lastActiveAt + QUIET_MS && due().length === 0;
  while (world.problems.length === 0 && !isAtRest()) {
    await world.runFor(MINUTE);
    if (world.now() > world.calmAt + STUCK_AFTER_MS) world.require(false, `stuck: ${JSON.stringify(due())} never ends`);
  }
}

export async function simulate(seed: number) {
  const folder = mkdtempSync(join(tmpdir(), "cord-simulation-"));
  const world = createWorld(seed);
  const cord = createCord(world, join(folder, "cord.db"));
  const services = createServices(world, cord);
  const isRush = seed % RUSH.everySeeds === 0;
  const isFrugal = !isRush && world.chance(0.15);
  const { models, billedMicros } = createModel(world, cord, isFrugal ? 12_000 : 500);
  const stories = cast(world, services, isRush);
  const onStray = (error: any) => world.require(false, `threw: ${error?.stack ?? error}`);
  process.on("unhandledRejection", onStray);
  try {
    const env = { ...envFor(services, stories), CORD_BUDGET: isFrugal ? "0.25" : "5" };
    await cord.start({ env, models, fetch: services.fetch });
    world.calmAt = world.now() + (isRush ? 20 * SECOND : world.between(MINUTE, 20 * MINUTE));
    for (const story of stories) void play(world, services, story);
    await runToRest(world, cord);
    world.calmAt = 0;
    for (const story of world.problems.length === 0 ? stories : []) {
      await checkStory(world, services, cord.runtime!, story, billedMicros.get(story.goal));
    }
    const { github, slack } = services;
    // After writes of unknown outcome, only Slack's refusal can tell Cord that a response URL is spent.
    const avoidable = slack.violations.filter((each) => !/^response_url: (used|expired)_url/.test(each));
    for (const violation of [...github.violations, ...avoidable]) world.require(false, `refused: ${violation}`);
    world.require(github.limitsHit.length === 0, `too fast: GitHub refused ${github.limitsHit.length} creations`);
  } catch (error) {
    onStray(error);
  } finally {
    process.off("unhandledRejection", onStray);
    cord.close();
    rmSync(folder, { recursive: true });
  }
  const { problems, trace, faults } = world;
  return { seed, problems, trace, faults };
}
