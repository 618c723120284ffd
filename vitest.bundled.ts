import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, extname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { build, type Plugin } from "esbuild";

const ROOT = import.meta.dirname;
/** Inside the workspace, where a bundle finds tsx. */
const BUNDLES = join(ROOT, "node_modules/.cache/test-bundles");
const KEEP_MS = 3_600_000;

/** A bundle, and when each file that went into it was last changed. */
interface Built {
  outdir: string;
  inputs: Record<string, number>;
}

const changedAt = (path: string) => fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs;

/** Packages with files of their own, and CommonJS ones that are imported on demand, whose names a bundle would lose. */
const NOT_BUNDLED = /^(libsql|esbuild|pino-pretty|@opentelemetry\/exporter-trace-otlp-(http|proto))$/;

/** Each of our files but those `moved` keeps its own `import.meta`, and some packages are loaded from where they are. */
const inPlace = (moved: string[]): Plugin => ({
  name: "in place",
  setup(bundler) {
    bundler.onResolve({ filter: NOT_BUNDLED }, ({ path, importer }) => {
      return { path: createRequire(importer).resolve(path), external: true };
    });
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
      if (moved.includes(path)) return undefined;
      const contents = fs
        .readFileSync(path, "utf8")
        .replaceAll("import.meta.url", JSON.stringify(pathToFileURL(path).href))
        .replaceAll("import.meta.dirname", JSON.stringify(dirname(path)));
      return { loader: "ts", contents };
    });
  },
});

const bundles = new Map<string, Promise<string>>();

/**
 * The path of `entry` as a bundle, for tests that start it as a process: that takes a quarter of the CPU that tsx does.
 * `siblings` are scripts that `entry` starts by a path next to its own. Workers and later runs share the bundle, until
 * a file in it changes.
 */
export async function bundled(entry: string, siblings: string[] = []): Promise<string> {
  const key = createHash("sha256")
    .update([entry, ...siblings].join())
    .digest("hex");
  const record = join(BUNDLES, `${key}.json`);
  const outdir = bundles.get(key) ?? reuse(record) ?? make(record, entry, siblings);
  bundles.set(key, outdir);
  return join(await outdir, `${basename(entry, extname(entry))}.mjs`);
}

function reuse(record: string): Promise<string> | undefined {
  // A bundle is reused for half of its life, so that none is removed while a test runs it.
  if (!(Number(changedAt(record)) > Date.now() - KEEP_MS / 2)) return undefined;
  const { outdir, inputs }: Built = JSON.parse(fs.readFileSync(record, "utf8"));
  return Object.entries(inputs).every(([path, time]) => (changedAt(path) ?? 0) === time)
    ? Promise.resolve(outdir)
    : undefined;
}

async function make(record: string, entry: string, siblings: string[]): Promise<string> {
  fs.mkdirSync(BUNDLES, { recursive: true });
  for (const old of fs.readdirSync(BUNDLES).map((name) => join(BUNDLES, name))) {
    if (Number(changedAt(old)) < Date.now() - KEEP_MS) fs.rmSync(old, { recursive: true, force: true });
  }
  const outdir = fs.mkdtempSync(join(BUNDLES, "bundle-"));
  const startedAt = Date.now();
  const { metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints: [entry, ...siblings],
    outdir,
    outExtension: { ".js": ".mjs" },
    bundle: true,
    splitting: true,
    keepNames: true,
    // Parsing is a third of a start.
    minifyWhitespace: true,
    lineLimit: 200,
    metafile: true,
    platform: "node",
    format: "esm",
    target: "node20",
    conditions: ["@bradk/source"],
    external: ["pg-native"],
    plugins: [inPlace(siblings.length > 0 ? [entry] : [])],
    banner: {
      js: "import { createRequire as requireAt } from 'node:module'; const require = requireAt(import.meta.url);",
    },
    logLevel: "error",
  });
  const files = ["pnpm-lock.yaml", "vitest.bundled.ts", ...Object.keys(metafile.inputs)].map((path) =>
    join(ROOT, path),
  );
  // A file that changed during the build gets a time that it does not have, so the next use builds again.
  const inputs = Object.fromEntries(files.map((path) => [path, Math.min(changedAt(path) ?? 0, startedAt)]));
  fs.writeFileSync(join(outdir, "record.json"), JSON.stringify({ outdir, inputs } satisfies Built));
  fs.renameSync(join(outdir, "record.json"), record);
  return outdir;
}

/**
 * Makes `directory` a team project whose members start from a bundle of `entry`. That file has to export `runMember`,
 * and whatever the members' files import from `code.mjs`.
 */
export async function bundleInto(directory: string, entry: string): Promise<void> {
  const all = `export * from ${JSON.stringify(pathToFileURL(await bundled(entry)).href)};`;
  const server = join(directory, "node_modules/@bradk/a2a-server");
  fs.mkdirSync(server, { recursive: true });
  fs.writeFileSync(join(server, "package.json"), JSON.stringify({ exports: { "./team": "./team.mjs" } }));
  for (const file of [join(server, "team.mjs"), join(directory, "code.mjs")]) fs.writeFileSync(file, all);
}
