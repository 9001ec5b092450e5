// PostgreSQL refuses NUL, and UTF-8 has no lone surrogates. Both drivers store them behind a noncharacter instead.
const UNSTORABLE = /[\0\uffff\p{Surrogate}]/gu;
const ESCAPED = /\uffff([\da-f]{4})/g;

export function escapeParameters(parameters: readonly unknown[]): unknown[] {
  return parameters.map((value) => {
    if (Array.isArray(value)) return escapeParameters(value);
    if (typeof value !== "string") return value;
    return value.replace(UNSTORABLE, (unit) => `\uffff${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  });
}

export function unescapeRows<Row>(rows: Row[]): Row[] {
  for (const row of rows as Record<string, unknown>[]) {
    for (const [column, value] of Object.entries(row)) {
      if (typeof value !== "string") continue;
      row[column] = value.replace(ESCAPED, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
    }
  }
  return rows;
}
