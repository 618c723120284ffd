import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { build } from "esbuild";

const here = import.meta.dirname;

/** The licence of each library that went into the bundle, since the published package has no other trace of them. */
async function licences(inputs) {
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  const notice = async (folder) => {
    const read = (file) => readFile(join(here, folder, file), "utf8");
    const { name, license, author } = JSON.parse(await read("package.json"));
    // Some packages only name their licence.
    return `${name}\n\n${await read("LICENSE").catch(() => `${license} licence. By ${author?.name ?? author}.`)}`;
  };
  return (await Promise.all([...folders].sort().map(notice))).join("\n\n");
}

/** Returns the text of the page's files by name, with its libraries bundled in. */
export async function bundlePage() {
  const { outputFiles, metafile } = await build({
    absWorkingDir: here,
    entryPoints: [
      "console.html",
      "playground.html",
      "icon.svg",
      "console.tsx",
      "playground.tsx",
      { in: "styles/index.css", out: "styles" },
    ],
    loader: { ".html": "copy", ".svg": "copy" },
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2023",
    outdir: "out",
    write: false,
    metafile: true,
  });
  const files = new Map(outputFiles.map(({ path, text }) => [basename(path), text]));
  return files.set("licences.txt", await licences(Object.keys(metafile.inputs)));
}
