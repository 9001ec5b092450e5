import { expect, test } from "vitest";
import { createLog } from "../../src/log.ts";

test("secrets leave no trace in a line, wherever they were put, and the line stays JSON", () => {
  const env = {
    WEBHOOK_SECRET: 'hush "quoted" \\ hush',
    CORD_UI_TOKEN: " hush/hush+hush ",
    PRIVATE_KEY_PATH: "keys/app.pem",
  };
  const lines: string[] = [];
  const log = createLog("info", env, { write: (line) => void lines.push(line) });
  const error = Object.assign(new Error("Could not get https://example.com/file?signature=hush"), { key: "hush" });

  log.child({ tree: "abc" }).error(
    {
      err: error,
      deep: { values: [env.WEBHOOK_SECRET, encodeURIComponent("hush/hush+hush"), "ghs_hushhushhush"] },
      key: "-----BEGIN RSA PRIVATE KEY-----\nhush\nhush\n-----END RSA PRIVATE KEY-----",
      database: "postgres://cord:hu@sh@localhost:5432/cord",
      header: "Bearer hush.hush.hush",
    },
    "hush/hush+hush and keys/app.pem",
  );

  expect(lines.join()).not.toContain("hush");
  expect(JSON.parse(lines[0]!)).toMatchObject({
    tree: "abc",
    msg: "[secret] and keys/app.pem",
    database: "postgres://cord:[secret]@localhost:5432/cord",
  });
});
