// Runs after tsc, and puts the bundled page in place of the module that would bundle it. See src/page-files.ts.
import { rm, writeFile } from "node:fs/promises";
import { bundlePage } from "./bundle.js";

const module = new URL("../dist/page-files.js", import.meta.url);
const files = JSON.stringify([...(await bundlePage())]);
await writeFile(module, `export async function pageFiles() {\n  return new Map(${files});\n}\n`);
await rm(new URL(`${module}.map`), { force: true });
