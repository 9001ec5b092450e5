import { join } from "node:path";
import { expect, test } from "vitest";
import { readGoal } from "../../src/terminal/goal.ts";
import { project } from "./fixture.ts";

const PLAN = "# Größe 計画\nDo it.\n";

function plan(content: string | Buffer) {
  const { cwd, write } = project();
  write({ "my plan": content });
  return readGoal([join(cwd, "my plan")]);
}

test.each([
  ["a BOM and CRLF", `\ufeff${PLAN.replaceAll("\n", "\r\n")}`],
  ["UTF-16", Buffer.from(`\ufeff${PLAN}`, "utf16le")],
])("a plan saved with %s reads as a clean one", async (_, content) => {
  expect(await plan(content)).toBe(PLAN);
});

test.each([
  ["is empty", "\ufeff \r\n"],
  ["is binary", Buffer.from([0x89, 0x50, 0x4e, 0x47, 0, 0])],
  ["old encoding", Buffer.from("Größe", "latin1")],
  ["over the limit", "x".repeat(400_001)],
])("a bad plan is refused: %s", async (message, content) => {
  await expect(plan(content)).rejects.toThrow(message);
});

test("a folder is refused", async () => {
  await expect(readGoal([project().cwd])).rejects.toThrow("is a folder");
});

test.each(["paln.md", "plans/next", "./my plan.md", "C:\\plan"])("%s is a missing file", async (path) => {
  await expect(readGoal([path])).rejects.toThrow("does not exist");
});

test.each([
  "Fix README.md",
  "Refactor",
  "REST/GraphQL?",
  "https://example.com/a.md",
  "请修复README.md",
  "/api is slow",
])("%s is a goal", async (goal) => {
  expect(await readGoal([goal])).toBe(goal);
});
