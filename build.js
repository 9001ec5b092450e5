import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

/** Every command loads these, and as hundreds of small files they would take longer than all the rest of its start. */
const INLINED = ["@anthropic-ai/sdk", "kysely", "lru-cache", "tar", "zod"];

/** Writes `cli.js`, and what each command loads, into `folder`. The other libraries stay in `node_modules`. */
export async function bundle(folder = join(import.meta.dirname, "dist"), moreEntries = {}) {
  const { dependencies } = JSON.parse(readFileSync(join(import.meta.dirname, "package.json"), "utf8"));
  rmSync(folder, { recursive: true, force: true });
  const { metafile } = await build({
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
    sourcemap: true,
    sourcesContent: false,
    metafile: true,
    external: Object.keys(dependencies).filter((name) => !INLINED.includes(name)),
  });
  writeFileSync(join(folder, "licences.txt"), licencesOf(Object.keys(metafile.inputs)));
}

function licencesOf(files) {
  const packages = new Set(files.flatMap((file) => file.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  const texts = [...packages].sort().flatMap((path) =>
    readdirSync(join(import.meta.dirname, path))
      .filter((file) => /^(licen[cs]e|notice)/i.test(file))
      .map((file) => `${path.split("node_modules/").at(-1)}\n\n${readFileSync(join(import.meta.dirname, path, file))}`),
  );
  return texts.join("\n\n");
}

if (process.argv[1] === import.meta.filename) await bundle();
