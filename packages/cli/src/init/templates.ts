// The files under templates/, filled in.
import { readdirSync, readFileSync } from "node:fs";
import { join, sep } from "node:path";
import Mustache from "mustache";
import { PACKAGE_DIRECTORY } from "../installation.js";

const ROOT = join(PACKAGE_DIRECTORY, "templates");

const partial = (name: string) => readFileSync(join(ROOT, "partials", `${name}.mustache`), "utf8");
const render = (template: string, view: object) => Mustache.render(template, view, partial, { escape: String });

/** One of templates/partials. */
export const renderPartial = (name: string, view: object): string => render(partial(name), view);

/** Each file of one folder of templates, with its path in a project. */
export function* renderLayer(layer: string, view: object): Generator<[path: string, content: string]> {
  for (const file of readdirSync(join(ROOT, layer), { recursive: true, encoding: "utf8" })) {
    if (!file.endsWith(".mustache")) continue;
    // A leading _ stands for a dot, because npm leaves .npmrc and .gitignore out of a package.
    const path = file
      .replaceAll(sep, "/")
      .replace(/^_/, ".")
      .replace(/\.mustache$/, "");
    yield [path, render(readFileSync(join(ROOT, layer, file), "utf8"), view)];
  }
}
