import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";

const demo = (...flags: string[]) =>
  promisify(execFile)(process.execPath, ["--import", "tsx", "test/demo/main.ts", ...flags], {
    env: { PATH: process.env.PATH },
  });

test.each([[[]], [["--slack"]]])(
  "the demo %j runs the example tree, and says that the model is scripted",
  async (flags) => {
    const { stdout } = await demo(...flags);
    expect(stdout).toMatch(
      /model is scripted.*How many concurrent users.*At 1K-10K concurrent users.*6 scripted model calls/s,
    );
  },
);

test("--live without a key says what is missing", async () => {
  await expect(demo("--live")).rejects.toThrow("--live needs ANTHROPIC_API_KEY");
});
