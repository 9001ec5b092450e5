import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

/** Every command loads these, and as hundreds of small files they would take longer than all the rest of its start. */
const INLINED = ["@anthropic-ai/sdk", "kysely", "lru-cache", "tar", "zod"];

/** Writes `cli.js`, and what each command loads, into `folder`. The other libraries stay in `node_modules`. */
export async function bundle(folder = join(import.meta.dirname, "dist"), moreEntries = {}) {
  const { dependencies } = JSON.parse(readFileSync(join(import.meta.dirname, "package.json"), "utf8"));
  rmSync(folder, { recursive: true, force: true });
  await build({
    absWorkingDir: import.meta.dirname,
    entryPoints: { cli: "src/cli.ts", ...moreEntries },
    outdir: folder,
    // As deep as the folders of src/, so that a path to the package's own files is the same in both.
    chunkNames: "parts/[name]-[hash]",
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    // V8 keeps a file's text in memory. Names are left as they are, for stack traces.
    minifyWhitespace: true,
    lineLimit: 120,
    external: Object.keys(dependencies).filter((name) => !INLINED.includes(name)),
  });
}

if (process.argv[1] === import.meta.filename) await bundle();
