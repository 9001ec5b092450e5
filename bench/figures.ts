export type Unit = "ms" | "MB" | "$" | "%" | "";

/** One line of the results: Cord's median, beside what it is compared with, if anything. */
export interface Figure {
  title: string;
  unit: Unit;
  cord: number;
  against?: { title: string; value: number };
  /** Applies to the ratio when there is something to compare with, and otherwise to Cord's value. */
  target?: ["at most" | "under" | "at least" | "exactly", number];
}

export interface Options {
  rounds: number;
  /** A folder for CPU profiles of Cord. */
  profiles?: string;
}

export function quantile(values: number[], share: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (sorted.length - 1) * share;
  return (sorted[Math.floor(at)]! + sorted[Math.ceil(at)]!) / 2;
}

export const median = (values: number[]) => quantile(values, 0.5);
export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
export const ratioOf = ({ cord, against }: Figure) => against && cord / against.value;

export function isMet(figure: Figure): boolean | undefined {
  if (!figure.target) return undefined;
  const [rule, limit] = figure.target;
  const value = ratioOf(figure) ?? figure.cord;
  return { "at most": value <= limit, under: value < limit, "at least": value >= limit, exactly: value === limit }[
    rule
  ];
}

/** Measures the entrants in turn, each round starting with the next, and gives each one's medians. */
export async function inTurn<Name extends string, Field extends string>(
  title: string,
  rounds: number,
  names: Name[],
  measure: (name: Name) => Promise<Record<Field, number>>,
): Promise<Record<Name, Record<Field, number>>> {
  const samples = new Map(names.map((name) => [name, [] as Record<string, number>[]]));
  for (let round = 0; round < rounds; round++) {
    for (const index of names.keys()) {
      const name = names[(index + round) % names.length]!;
      const sample: Record<string, number> = await measure(name);
      samples.get(name)!.push(sample);
      const values = Object.entries(sample).map(([field, value]) => `${field} ${Number(value.toPrecision(4))}`);
      console.error(`${title}, ${name}: ${values.join(", ")}`);
    }
  }
  const medians = (all: Record<string, number>[]) =>
    Object.fromEntries(Object.keys(all[0]!).map((field) => [field, median(all.map((sample) => sample[field]!))]));
  return Object.fromEntries([...samples].map(([name, all]) => [name, medians(all)])) as any;
}
