import { describe, expect, test } from "vitest";
import { ask, byNode, complete, EXAMPLE_GOAL, exampleTree, gate, httpError } from "../fakes/script.ts";
import { asking, SETUPS, startCord } from "./setup.ts";

describe.each(SETUPS)("over $transport, GitHub: $withGitHub", (setup) => {
  test("the example tree runs from /cord to its answer", async () => {
    const { slack, general, member, claude, said, idle } = await startCord(exampleTree, setup);
    expect((await member.command(general, `/cord ${EXAMPLE_GOAL}`)).ok).toBe(true);
    const question = await said(general, "Question for");
    expect(slack.render(question)).toContain("[<1K] [1K-10K] [10K-100K] [>100K]");
    expect(slack.pings(question)).toEqual(["member"]);
    await member.click(question, "1K-10K");

    const answer = await said(question, "At 1K-10K concurrent users");
    const status = await said(general, "Done, with the answer in the thread");
    await idle();
    expect(general.messages).toEqual([status, question, answer]);
    expect(slack.render(question)).toContain("Answered by member: 1K-10K");
    expect(claude.requests).toHaveLength(6);
  });

  test.each(["thrice", "retry-only"] as const)("a reply delivered %s is one answer", async (mode) => {
    const { slack, general, member, claude, said, asked, idle } = await startCord(asking(), setup);
    const { question } = await asked();
    slack.setDelivery(mode);
    await member.reply(question, "2");
    await said(question, "Chose Blue");
    await idle();
    expect(slack.thread(question)).toHaveLength(4);
    expect(general.ephemerals).toEqual([]);
    expect(claude.requests).toHaveLength(2);
  });

  test("after a restart, a reply in an old thread reaches its tree", async () => {
    const { member, said, asked, restart, skip } = await startCord(asking(), setup);
    const { question } = await asked();
    await skip(30 * 86_400_000);
    await restart();
    await member.reply(question, "Something greener");
    expect(await said(question, "Chose Something greener")).toBeDefined();
  });

  test.each([false, true])("/cord where Cord was not invited says how to fix it (private: %s)", async (isPrivate) => {
    const { slack, member, claude, said, trees } = await startCord(asking(), setup);
    const channel = slack.channel("elsewhere", { botIsMember: false, private: isPrivate });
    await member.command(channel, "/cord Paint the shed");
    expect((await said(channel, "/invite @Cord")).visibleTo?.name).toBe("member");
    expect(await trees()).toEqual([]);
    expect(claude.requests).toEqual([]);
  });

  test("a result of 13,000 characters can all be read, and the status ends", async () => {
    const lines = Array.from({ length: 260 }, (_, index) => `Finding ${index} `.padEnd(49, "x"));
    const { slack, general, member, said } = await startCord(() => complete(lines.join("\n")), setup);
    await member.command(general, "/cord List everything");
    const status = await said(general, "Done");
    await said(general, "Part 2 of 2");
    expect(slack.transcript(status).match(/Finding \d+ x+/g)).toEqual(lines);
    expect(slack.render(status)).not.toContain("[Stop]");
  });
});

test("what a new user reads", async () => {
  const { slack, general, member, said, idle } = await startCord(exampleTree);
  const read = () => slack.transcript(general).replace(/<?\$\d\.\d\d of/g, "$… of");
  await member.command(general, "/cord");
  await said(general, "starts a tree");
  await member.command(general, `/cord ${EXAMPLE_GOAL}`);
  await said(general, /✓ research[\s\S]*Waiting for an answer/);
  await idle();
  expect(read()).toMatchInlineSnapshot(`
    "cord (only to member): - \`/cord your goal\`: starts a tree of tasks
      - \`@Cord your question\`: starts one that stays in Slack, and reads the thread that you write in
      
      In a tree's thread:
      - \`@Cord status\`: show where things stand
      - \`@Cord answer NAME your answer\`: answer a question, or change an answer
      - \`@Cord pause\`, \`@Cord resume\`, \`@Cord stop\`, \`@Cord retry\`: add a task's name to act on that task alone
      - \`@Cord budget 10\`: set the total budget, in dollars
      - \`@Cord\` and anything else: guide the work, or follow up once it has finished
      
      In the channel, \`/cord status\`, \`/cord stop\` and the other commands act on the tree that is running there.
    cord: Should we migrate our API from REST to GraphQL? Evaluate and recommend.
      ✓ audit: Audit current REST API surface
      ✓ research: Research GraphQL trade-offs for our stack
      ? users: How many concurrent users do you serve? (waiting for member)
      ○ analysis: Comparative analysis (waiting for users)
      ○ recommendation: Write migration recommendation (waiting for analysis)
      Waiting for an answer in the thread · $… of $5.00 · started by member
      [Stop]
        cord: Question for @member
          How many concurrent users do you serve?
          [<1K] [1K-10K] [10K-100K] [>100K]
          Pick one, or reply in this thread. Any member can also type \`/cord answer users your answer\` in the channel."
  `);
});

test("only the person asked answers in free text, and chatter is discussion", async () => {
  const { slack, member, said, asked, idle, claude } = await startCord(asking());
  const { question } = await asked();
  const teammate = slack.person("teammate");
  await teammate.reply(question, "Let's discuss on Thursday");
  await member.reply(question, "@teammate do you know?");
  await member.reply(question, "> @cord stop\n@teammate is that how it works?");
  await idle();
  expect(claude.requests).toHaveLength(1);
  expect(slack.thread(question).filter(({ author }) => author === slack.bot)).toHaveLength(2);

  await teammate.mention(question, "red");
  await said(question, "Answered by teammate: Red");
  await member.reply(question, "Blue");
  expect(slack.render(await said(question, "already answered by teammate"))).toContain("`@Cord answer colour");
});

test("guidance while a question is open says that it is not the answer", async () => {
  const { slack, member, said, asked, claude } = await startCord(asking());
  const { question } = await asked();
  await member.mention(question, "keep the cost down");
  expect(slack.render(await said(question, "still open"))).toContain("`@Cord answer colour your answer`");
  await member.mention(question, "answer colour Blue");
  await said(question, "Answered by member: Blue");
  await said(question, "Done,");
  expect(claude.requests.at(-1)!.prompt).toContain("Guidance from member:\nkeep the cost down");
});

test("a late click is told so, and changes nothing", async () => {
  const { slack, member, said, asked, claude } = await startCord(asking());
  const { question } = await asked();
  const stale = { ...question };
  await member.click(question, "Red");
  await said(question, "Chose Red");
  await slack.person("teammate").click(stale, "Blue");
  expect((await said(question, "already answered by member")).visibleTo?.name).toBe("teammate");
  expect(slack.render(question)).toContain("Answered by member: Red");
  expect(claude.requests).toHaveLength(2);
});

test("with two questions open, a bare yes answers neither", async () => {
  const questions = ["ship", "tell"].map((name) => ask({ name, question: `Shall we ${name}?` }));
  const { general, member, said } = await startCord(byNode({ root: [[...questions, complete("Asked.")]] }));
  await member.command(general, "/cord Release");
  const second = await said(general, "/cord answer tell");
  await member.reply(second, "yes");
  await said(second, "Which question is that for?");
  await member.command(general, "/cord answer tell yes");
  expect(await said(general, "Answered by member: yes")).toBe(second);
});

test.each(["guest", "single-channel guest", "outsider", "bot"] as const)("a %s has no say", async (role) => {
  const { slack, general, asked, idle, trees, claude } = await startCord(asking());
  general.shared = true;
  const { question, status } = await asked();
  const visitor = slack.person("visitor", role);
  await visitor.reply(question, "Red");
  await visitor.mention(question, "stop");
  await visitor.mention(general, "Do my homework");
  if (role !== "bot") await Promise.all([visitor.click(question, "Red"), visitor.click(status, "Stop")]);
  if (role.endsWith("guest")) await visitor.command(general, "/cord Do my homework");
  await idle();
  expect((await trees()).map(({ state }) => state)).toEqual(["waiting"]);
  expect(claude.requests).toHaveLength(1);
  expect(slack.transcript(general).includes("Only full members")).toBe(role !== "bot");
});

test("commands in the channel act on its running tree", async () => {
  const { slack, general, member, said, asked } = await startCord(asking());
  await member.command(general, "/cord stop");
  await said(general, "There is no tree here");
  const { question, status } = await asked();
  for (const [typed, answer] of [
    ["stpo", "Did you mean `/cord stop`?"],
    ["budget 12", "The budget is now $12.00."],
    ["pause", "Paused."],
    ["status", /Paused · .* of \$12\.00/],
    ["resume", "Resumed."],
  ] as const) {
    await member.command(general, `/cord ${typed}`);
    await said(general, answer);
  }
  await member.click(status, "Stop");
  await said(status, /^Stopped by member/);
  await said(status, "This no longer needs an answer");
  await member.command(general, "/cord retry");
  expect(await said(status, "Question for")).not.toBe(question);
  expect(slack.thread(status)[0]).toBe(status);
});

test("with two trees running, a command in the channel asks which", async () => {
  const { slack, general, member, said, asked, posts, trees, idle } = await startCord(asking());
  await asked();
  await member.command(general, "/cord Paint the fence");
  await slack.until(() => posts(general, "Waiting for an answer").length === 2);
  await idle();
  await member.command(general, "/cord stop");
  expect(slack.render(await said(general, "Several trees"))).toMatch(/Paint the fence.*archives.*\n.*Paint the shed/);
  expect((await trees()).map(({ state }) => state)).toEqual(["waiting", "waiting"]);
});

test("a mention starts a tree that reads its thread, and another follows up", async () => {
  const script = byNode({ root: [complete("Close the tag."), complete("Like so.")] });
  const { slack, general, member, said, claude, trees } = await startCord(script);
  const { message: head } = await slack.person("teammate").say(general, "My <div> & <span> overlap, @member");
  await member.mention(head, "why does <div> break https://example.com/?a=1&b=2 here");
  await said(head, "Close the tag.");
  expect(claude.requests[0]!.prompt).toContain("why does <div> break https://example.com/?a=1&b=2 here");
  expect(claude.requests[0]!.prompt).toContain("teammate wrote:\n> My <div> & <span> overlap, @member");

  await member.mention(head, "show me how");
  await said(head, "Like so.");
  expect(claude.requests[1]!.prompt).toContain("Follow-up from member:\nshow me how");
  expect(await trees()).toHaveLength(1);
});

test("nobody is pinged but the person asked", async () => {
  const noisy = "<!channel> @here <@U0CORD> *now*";
  const script = byNode({
    root: [
      [ask({ name: "q", question: noisy, options: [noisy, "y".repeat(100)] }), complete("Asked.")],
      complete(noisy),
    ],
  });
  const { slack, general, member, said } = await startCord(script);
  await member.command(general, "/cord Tell @channel and @cord about it");
  const question = await said(general, "Question for");
  expect(general.messages.flatMap(slack.pings)).toEqual(["member"]);
  await member.reply(question, "1");
  await said(general, "Done");
  expect(general.messages.flatMap(slack.pings)).toEqual([]);
});

test("a command is acknowledged while the model is still thinking, and Stop cuts the call short", async () => {
  const slow = gate();
  const { general, member, said, claude, idle } = await startCord(slow.hold(complete("Too late.")));
  expect((await member.command(general, "/cord Think hard")).ok).toBe(true);
  await slow.reached;
  await member.click(await said(general, "[Stop]"), "Stop");
  await said(general, "Stopped ·");
  await idle();
  expect(claude.requests[0]!.aborted).toBe(true);
});

test("a failure says how to try again", async () => {
  const { slack, general, member, said } = await startCord(() => httpError(400));
  await member.command(general, "/cord Try");
  expect(slack.render(await said(general, "Cord could not finish"))).toContain("`@Cord retry`");
});
