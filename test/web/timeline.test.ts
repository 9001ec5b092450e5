import { expect, test } from "vitest";
import { Tree } from "../../src/tree/tree.ts";
import { layOut } from "../../src/web/graph.ts";
import { criticalPath, scaleFor, stretchesOf } from "../../src/web/timeline.ts";

const node = (fields: object): any => ({ id: 1, state: "complete", blockedBy: [], calls: [], ...fields });
const entries = (text: string): any[] =>
  text.split(" ").map((word) => ({ at: Number(word.split("@")[1]), entry: { kind: word.split("@")[0] } }));
const times = (stretches: any[]) => stretches.map(({ from, to }) => [from, to]);

/** The root, then its children, as [name, blocked by, ...stretches]. */
function treeOf(...rows: [string, number[], ...[number, number][]][]) {
  const tree = new Tree({} as any, { lastNode: rows.length } as any);
  const stretches = new Map();
  for (const [at, [name, blockedBy, ...own]] of rows.entries()) {
    tree.put(node({ id: at + 1, parent: at > 0 ? 1 : undefined, name, blockedBy }));
    stretches.set(
      at + 1,
      own.map(([from, to]) => ({ node: at + 1, from, to })),
    );
  }
  return {
    tree,
    path: criticalPath(tree, stretches)
      .map((step) => tree.node(step.node).name)
      .join(" "),
  };
}

const example = (researchEnd: number) =>
  treeOf(
    ["root", [], [0, 10], [90, 100]],
    ["audit", [], [10, 20]],
    ["research", [], [10, researchEnd]],
    ["users", [2], [20, 50]],
    ["analysis", [3, 4], [70, 80]],
    ["recommendation", [5], [80, 90]],
  );

test("a parent works, rests while its children do, and works again", () => {
  const log = entries("input@0 reply@4 results@5 reply@9 results@10 input@90 reply@100 results@100");
  expect(times(stretchesOf(node({ finishedAt: 100 }), log))).toEqual([
    [0, 10],
    [90, 100],
  ]);
});

test("a call in flight runs on, and one that is cut short ends with its node", () => {
  const attempt = { length: 1 };
  const running = node({ state: "active", calls: [{}], attempt });
  expect(times(stretchesOf(running, entries("input@3")))).toEqual([[3, Infinity]]);
  const stopped = node({ state: "cancelled", reason: "Stopped.", finishedAt: 8, attempt });
  expect(times(stretchesOf(stopped, entries("input@3")))).toEqual([[3, 8]]);
});

test("the critical path goes through whichever dependency ended last", () => {
  expect(example(30).path).toBe("root audit users analysis recommendation root");
  expect(example(70).path).toBe("root research analysis recommendation root");
});

test("it follows a second round of children, and steps that take no time", () => {
  const { path } = treeOf(
    ["root", [], [0, 1], [5, 6], [9, 10]],
    ["slow", [], [1, 5]],
    ["quick", [], [1, 2]],
    ["later", [], [6, 9]],
  );
  expect(path).toBe("root slow root later root");
  expect(treeOf(["root", [], [0, 0]], ["first", [], [0, 0]], ["second", [2], [0, 1]]).path).toBe("root first second");
});

test("a day's wait for an answer leaves room to see seconds of work", () => {
  const day = 86_400_000;
  const work = [
    { node: 1, from: 0, to: 10_000 },
    { node: 2, from: day, to: day + 10_000 },
  ];
  const scale = scaleFor(work, 0, day + 10_000);
  expect(scale).toMatchObject({ busyMs: 20_000, shortened: [{ from: 10_000, to: day }] });
  expect([0, 10_000, day, day + 10_000].map(scale.percentAt)).toEqual([0, 43.48, 56.52, 100]);
});

test("the graph puts each node right of what it needs, in a cell of its own", () => {
  const cells = [...layOut(example(30).tree).values()].map(({ column, row }) => `${column},${row}`);
  expect(cells).toEqual(["0,0", "1,0", "1,1", "2,0", "3,1", "4,1"]);
});
