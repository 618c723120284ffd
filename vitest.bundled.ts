import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { build, type Plugin } from "esbuild";

/** Inside the workspace, where a bundle finds tsx. */
const BUNDLES = join(import.meta.dirname, "node_modules/.cache/test-bundles");

/** Each of our files keeps its own `import.meta`, and packages with files of their own are loaded from where they are. */
const inPlace: Plugin = {
  name: "in place",
  setup(bundler) {
    bundler.onResolve({ filter: /^(libsql|esbuild|pino-pretty)$/ }, ({ path, importer }) => {
      return { path: createRequire(importer).resolve(path), external: true };
    });
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => ({
      loader: "ts",
      contents: readFileSync(path, "utf8")
        .replaceAll("import.meta.url", JSON.stringify(pathToFileURL(path).href))
        .replaceAll("import.meta.dirname", JSON.stringify(dirname(path))),
    }));
  },
};

const bundles = new Map<string, Promise<string>>();

/** The path of `entry` as a bundle, for tests that start it as a process. It starts in a sixth of the source's time. */
export function bundled(entry: string): Promise<string> {
  const bundle = bundles.get(entry) ?? make(entry);
  bundles.set(entry, bundle);
  return bundle;
}

async function make(entry: string): Promise<string> {
  mkdirSync(BUNDLES, { recursive: true });
  // Those of the last hour stay, since other tests may be running them.
  for (const old of readdirSync(BUNDLES).map((name) => join(BUNDLES, name))) {
    if (Number(statSync(old, { throwIfNoEntry: false })?.mtimeMs) < Date.now() - 3_600_000)
      rmSync(old, { recursive: true, force: true });
  }
  const outdir = mkdtempSync(join(BUNDLES, "bundle-"));
  await build({
    entryPoints: [entry],
    outdir,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    splitting: true,
    keepNames: true,
    platform: "node",
    format: "esm",
    target: "node20",
    conditions: ["@bradk/source"],
    external: ["pg-native"],
    plugins: [inPlace],
    banner: {
      js: "import { createRequire as requireAt } from 'node:module'; const require = requireAt(import.meta.url);",
    },
    logLevel: "error",
  });
  return join(outdir, `${basename(entry, ".ts")}.mjs`);
}
