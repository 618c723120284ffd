import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { build } from "esbuild";

const here = import.meta.dirname;

/** The licence of each library that went into the bundle, since the published package has no other trace of them. */
async function licences(inputs) {
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  const notice = async (folder) =>
    `${folder.split("node_modules/").at(-1)}\n\n${await readFile(join(here, folder, "LICENSE"), "utf8")}`;
  return (await Promise.all([...folders].sort().map(notice))).join("\n\n");
}

/** Returns the page's files by name, with its libraries bundled in. */
export async function bundlePage() {
  const { outputFiles, metafile } = await build({
    absWorkingDir: here,
    entryPoints: ["index.html", "icon.svg", "main.tsx", { in: "styles/index.css", out: "main" }],
    loader: { ".html": "copy", ".svg": "copy" },
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2023",
    outdir: "out",
    write: false,
    metafile: true,
  });
  const files = new Map(outputFiles.map(({ path, contents }) => [basename(path), contents]));
  return files.set("licences.txt", Buffer.from(await licences(Object.keys(metafile.inputs))));
}
