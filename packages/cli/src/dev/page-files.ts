import { readdir, readFile } from "node:fs/promises";
import { pathToFileURL } from "node:url";
import { PACKAGE_DIRECTORY } from "../installation.js";

/** The page's files by name: bundled now when running from source, and otherwise as the build left them. */
export async function pageFiles(): Promise<Map<string, Uint8Array>> {
  if (import.meta.url.endsWith(".ts")) {
    return (await import(pathToFileURL(`${PACKAGE_DIRECTORY}page/bundle.js`).href)).bundlePage();
  }
  const folder = `${PACKAGE_DIRECTORY}dist/page`;
  const files = new Map<string, Uint8Array>();
  for (const name of await readdir(folder)) files.set(name, await readFile(`${folder}/${name}`));
  return files;
}
