import { createHash } from "node:crypto";
import * as z from "zod";

/** The shortest limit among providers. */
const MAX_NAME_CHARS = 64;
const MAX_SCHEMA_CHARS = 20_000;
const ARGUMENT_NAME = /^[\w.-]{1,64}$/;

type Schema = Record<string, unknown>;

/** The prefix keeps it apart from Cord's own tools, and the hash from others that were altered in the same way. */
export function toolName(server: string, tool: string): string {
  const name = `mcp__${server}__${tool}`;
  const valid = name.replace(/[^\w-]/g, "_");
  if (valid === name && name.length <= MAX_NAME_CHARS) return name;
  return `${valid.slice(0, MAX_NAME_CHARS - 9)}_${createHash("sha256").update(name).digest("hex").slice(0, 8)}`;
}

/** Reads a schema as its well-formed standard keywords. The server still checks arguments against the rest. */
function standardKeywords(definitions: string[]): z.ZodType<Schema> {
  const schema: z.ZodType<Schema> = z.lazy(() => z.object(shape)).catch({});
  const type = z.enum(["object", "array", "string", "number", "integer", "boolean", "null"]);
  const keywords: [string, z.ZodType][] = [
    ["type", z.union([type, z.array(type).min(1)])],
    ["description format", z.string()],
    ["default const", z.unknown()],
    ["enum", z.array(z.unknown()).min(1)],
    ["minimum maximum exclusiveMinimum exclusiveMaximum", z.number()],
    ["minLength maxLength minItems maxItems", z.int().nonnegative()],
    ["required", z.array(z.string()).transform((names) => [...new Set(names)])],
    ["properties $defs", z.record(z.string(), schema)],
    ["items", schema],
    ["additionalProperties", z.union([z.boolean(), schema])],
    ["anyOf oneOf allOf", z.array(schema).min(1)],
    [
      "$ref",
      z
        .string()
        .transform((target) => target.replace("#/definitions/", "#/$defs/"))
        .refine((target) => definitions.some((name) => target === `#/$defs/${name}`)),
    ],
  ];
  const shape = Object.fromEntries(
    keywords.flatMap(([names, value]) => names.split(" ").map((name) => [name, value.optional().catch(undefined)])),
  );
  return schema;
}

/** A schema that providers accept, or nothing if there is none. One bad schema would fail a tree's every call. */
export function acceptedSchema(given: Schema): Schema | undefined {
  if (JSON.stringify(given).length > MAX_SCHEMA_CHARS) return undefined;
  const $defs = given.$defs ?? given.definitions;
  const { anyOf, oneOf, allOf, $ref, ...root } = standardKeywords(Object.keys($defs ?? {})).parse({ ...given, $defs });
  // The root may not offer alternatives, so it takes the arguments of them all.
  const parts = [anyOf, oneOf, allOf, root].flat() as (Schema | undefined)[];
  const properties = Object.assign({}, ...parts.map((part) => part?.properties));
  if ($ref || !Object.keys(properties).every((name) => ARGUMENT_NAME.test(name))) return undefined;
  return JSON.parse(JSON.stringify({ ...root, type: "object", properties }));
}
