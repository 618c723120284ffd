import { readdirSync, readFileSync } from "node:fs";
import { join, sep } from "node:path";
import Mustache from "mustache";
import { PACKAGE_DIRECTORY } from "../installation.js";
import { invalidInput } from "../invalid-input.js";
import { type Choices, PROVIDERS } from "./choices.js";
import { type PackageSource, testedRange } from "./package-source.js";

/** Every file of a new project, by its path. `name` is fit for npm and for Kubernetes. */
export function projectFiles(name: string, choices: Choices, source: PackageSource): Map<string, string | Buffer> {
  const manifest = manifestOf(name, choices, source);
  const view = {
    ...choices,
    ...PROVIDERS[choices.provider],
    name,
    title: name.replaceAll("-", " ").replace(/\b[a-z]/g, (letter) => letter.toUpperCase()),
    code: choices.template !== "no-code",
    [choices.template]: true,
    [choices.store]: true,
    registry: source.registry,
    pinned: Object.entries(manifest.overrides).map(([id, spec]) => ({ id, spec })),
    vendored: Object.entries({ ...manifest.dependencies, ...manifest.devDependencies })
      .filter(([, spec]) => spec.startsWith("file:"))
      .map(([id, spec]) => ({ id, spec })),
  };
  const files = new Map<string, string | Buffer>([["package.json", `${JSON.stringify(manifest, null, 2)}\n`]]);
  for (const layer of ["common", ...(view.code ? ["code"] : []), choices.template]) {
    const root = join(PACKAGE_DIRECTORY, "templates", layer);
    for (const file of readdirSync(root, { recursive: true, encoding: "utf8" })) {
      if (!file.endsWith(".mustache")) continue;
      // A leading _ stands for a dot, because npm leaves .npmrc and .gitignore out of a package.
      const path = file
        .replaceAll(sep, "/")
        .replace(/^_/, ".")
        .replace(/\.mustache$/, "");
      files.set(path, Mustache.render(readFileSync(join(root, file), "utf8"), view, {}, { escape: String }));
    }
  }
  // All of them, so that a store or the MCP bridge can be added later without the clone.
  for (const { file, bytes } of source.tarballs?.values() ?? []) files.set(`vendor/${file}`, bytes);
  return files;
}

function manifestOf(name: string, { template, store, mcp }: Choices, { tarballs }: PackageSource) {
  const code = template !== "no-code";
  const specOf = (id: string) => {
    if (!tarballs || !id.startsWith("@bradk/")) return testedRange(id);
    const tarball = tarballs.get(id);
    if (!tarball) throw invalidInput(`There is no tarball of ${id}. Pack again: npm run tarballs`);
    return `file:vendor/${tarball.file}`;
  };
  const specs = (ids: (string | false)[]) =>
    Object.fromEntries(
      ids
        .filter((id) => id !== false)
        .sort()
        .map((id) => [id, specOf(id)]),
    );
  const ours = ["@bradk/a2a-server", "@bradk/core", "@bradk/llm", "@bradk/prebuilt"];
  return {
    name,
    version: "0.1.0",
    private: true,
    type: "module",
    engines: { node: ">=20.19" },
    scripts: {
      start: code ? "node --import tsx src/main.ts" : `bradk serve${mcp ? " --expose-mcp" : ""}`,
      dev: "bradk dev",
      chat: "bradk chat http://localhost:9900",
      doctor: "bradk doctor",
      eval: "bradk eval cases.yaml",
      test: code ? "node --import tsx --test test/agent.test.ts" : "node --test test/agent.test.js",
      ...(code && { typecheck: "tsc" }),
      build: "node build.js",
    },
    dependencies: specs([
      // With no registry to ask, what our packages need of each other must be named here too.
      ...(code || tarballs ? ours : []),
      ...(code ? ["@langchain/langgraph", "zod"] : ["@bradk/cli"]),
      ...(tarballs ? ["@bradk/a2a-client", "@bradk/console", "@bradk/store-sqlite"] : []),
      "@langchain/core",
      store === "postgres" && "@bradk/store-postgres",
      mcp && "@bradk/mcp-bridge",
    ]),
    devDependencies: specs([
      "@bradk/testing",
      "esbuild",
      ...(code ? ["@bradk/cli", "@types/node", "tsx", "typescript"] : ["yaml"]),
    ]),
    // Its later releases need Node 22.
    overrides: { "light-my-request": "6.6.0" },
  };
}
