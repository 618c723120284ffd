// Runs in a package's folder around its packing. Once installed, a README has no ../../docs to link to, so the manual goes
// into the tarball and the links are pointed at it. `--undo` gives the README its own links back.
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { manifestIn, ROOT } from "./workspace.js";

const IN_CLONE = "../../docs/";
const COPY = "dist/docs/";
// A peer is installed beside the package, so most need no copy of their own.
const installed = manifestIn(".").peerDependencies?.["@bradk/core"] ? `../core/${COPY}` : COPY;

const edit = (file, change) => writeFileSync(file, change(readFileSync(file, "utf8")));
const relink = (from, to) => edit("README.md", (text) => text.replaceAll(`](${from}`, `](${to}`));

rmSync(COPY, { recursive: true, force: true });
if (process.argv.includes("--undo")) {
  relink(installed, IN_CLONE);
} else {
  relink(IN_CLONE, installed);
  if (installed === COPY) {
    cpSync(join(ROOT, "docs"), COPY, { recursive: true });
    // The apps and tests that the manual links to are only in a clone.
    for (const page of readdirSync(COPY).filter((name) => name.endsWith(".md")))
      edit(join(COPY, page), (text) => text.replace(/\[([^\]]+)\]\(\.\.\/[^)]*\)/g, "$1"));
  }
}
