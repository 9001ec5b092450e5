// Finds a request's operation in GitHub's own OpenAPI description, and checks the request against it.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Ajv } from "ajv";
import { routes } from "./routes.ts";

type Operation = { id: string; method: string; pattern: string; params: any; query: any; body: any };

const modules = fileURLToPath(new URL("../../../node_modules/", import.meta.url));
const keywords =
  /^(type|enum|required|pattern|additionalProperties|(min|max)(imum|Length|Items|Properties)|items|(one|any|all)Of|properties)$/;

/** OpenAPI's dialect as plain JSON Schema, closed to unknown fields. */
function tighten(description: any, node: any): any {
  if (typeof node !== "object") return node;
  const source = resolve(description, node);
  const inner = (child) => tighten(description, child);
  const schema: any = Object.fromEntries(Object.entries(source).filter(([key]) => keywords.test(key)));
  for (const key of ["items", "additionalProperties"]) if (key in schema) schema[key] = inner(schema[key]);
  for (const key of ["oneOf", "anyOf", "allOf"]) if (key in schema) schema[key] = schema[key].map(inner);
  if (schema.properties) {
    schema.properties = Object.fromEntries(
      Object.entries(schema.properties).map(([key, value]) => [key, inner(value)]),
    );
    schema.additionalProperties ??= false;
  }
  return source.nullable ? { anyOf: [schema, { type: "null" }] } : schema;
}

const resolve = (description, node) =>
  node?.$ref
    ?.split("/")
    .slice(1)
    .reduce((parent, key) => parent[key], description) ?? node;

function prune(): Operation[] {
  const description = JSON.parse(readFileSync(`${modules}@octokit/openapi/generated/api.github.com.json`, "utf8"));
  const paths = Object.entries<any>(description.paths).flatMap(([path, methods]) =>
    Object.entries<any>(methods).map(([method, operation]) => ({ path, method, ...operation })),
  );
  return Object.keys(routes).map((id) => {
    const operation = paths.find(({ operationId }) => operationId === id);
    if (!operation) throw new Error(`GitHub's description has no operation ${id}.`);
    const parameters = (operation.parameters ?? []).map((parameter) => resolve(description, parameter));
    const schemaOf = (place) => {
      const found = parameters.filter((parameter) => parameter.in === place);
      return tighten(description, {
        type: "object",
        properties: Object.fromEntries(found.map(({ name, schema }) => [name, schema])),
        required: found.filter(({ required }) => required).map(({ name }) => name),
      });
    };
    const params = schemaOf("path");
    const segment = (name) => {
      if (params.properties[name].type === "integer") return "\\d+";
      if (name === "path") return ".*";
      return ["ref", "basehead", "tree_sha"].includes(name) ? ".+" : "[^/]+";
    };
    const pattern = operation.path
      .replace(/\{(\w+)\}/g, (_, name) => `(?<${name}>${segment(name)})`)
      .replace("/contents/", "/contents/?");
    const body = resolve(description, operation.requestBody)?.content["application/json"].schema ?? { properties: {} };
    const method = operation.method.toUpperCase();
    return { id, method, pattern, params, query: schemaOf("query"), body: tighten(description, body) };
  });
}

function load() {
  const key = createHash("sha1")
    .update(readFileSync(`${modules}@octokit/openapi/package.json`))
    .update(readFileSync(fileURLToPath(import.meta.url)))
    .update(Object.keys(routes).join());
  const file = `${modules}.cache/github-operations-${key.digest("hex")}.json`;
  if (!existsSync(file)) {
    mkdirSync(`${modules}.cache`, { recursive: true });
    writeFileSync(`${file}.${process.pid}`, JSON.stringify(prune()));
    renameSync(`${file}.${process.pid}`, file);
  }
  const pruned: Operation[] = JSON.parse(readFileSync(file, "utf8"));
  return pruned.map((operation) => ({ ...operation, matcher: new RegExp(`^${operation.pattern}$`) }));
}

const operations = load();
const exact = new Ajv({ strict: false, validateSchema: false });
const coercing = new Ajv({ strict: false, validateSchema: false, coerceTypes: true });

/** The operation with its typed parameters and whatever is wrong with the request, or nothing for an unknown route. */
export function check(method: string, path: string, search: URLSearchParams, body: unknown) {
  const operation = operations.find((candidate) => candidate.method === method && candidate.matcher.test(path));
  if (!operation) return undefined;
  const segments = Object.entries(operation.matcher.exec(path)!.groups ?? {});
  const params: any = Object.fromEntries(segments.map(([name, value]) => [name, decodeURIComponent(value)]));
  const query: any = Object.fromEntries(search);
  const problems = (ajv: Ajv, part: string, value: unknown) =>
    ajv.validate(operation[part], value)
      ? []
      : ajv.errors!.map((error) => `${part}${error.instancePath} ${error.message} ${JSON.stringify(error.params)}`);
  const errors = [
    problems(coercing, "params", params),
    problems(coercing, "query", query),
    problems(exact, "body", body),
  ];
  return { id: operation.id, params, query, errors: errors.flat() };
}
