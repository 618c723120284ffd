import { newTokens } from "@bradk/a2a-server/team";
import { parseTeam } from "@bradk/core/runtime";
import { invalidInput } from "../invalid-input.js";
import { type Choices, PROVIDERS } from "./choices.js";
import { type PackageSource, testedRange } from "./package-source.js";
import { renderLayer } from "./templates.js";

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
    // With an agent's name after it, a Kubernetes name has at most 63 characters.
    project: name.slice(0, 32).replace(/-$/, ""),
    // With an agent's name after it, a Postgres schema has at most 50, and "pg_" starts none.
    schema: name
      .replaceAll("-", "_")
      .replace(/^pg(_|$)/, "team_pg$1")
      .slice(0, 19),
    image: `${name}:0.1.0`,
    agents: ["triage", "diagnosis", "remedy"].map((agent) => ({ agent, variable: `TEAM_${agent.toUpperCase()}_URL` })),
    registry: source.registry,
    pinned: Object.entries(manifest.overrides).map(([id, spec]) => ({ id, spec })),
    vendored: Object.entries({ ...manifest.dependencies, ...manifest.devDependencies })
      .filter(([, spec]) => spec.startsWith("file:"))
      .map(([id, spec]) => ({ id, spec })),
  };
  const files = new Map<string, string | Buffer>([["package.json", `${JSON.stringify(manifest, null, 2)}\n`]]);
  const layers = choices.template === "team" ? ["team"] : ["single", ...(view.code ? ["code"] : []), choices.template];
  for (const layer of ["common", ...layers]) for (const file of renderLayer(layer, view)) files.set(...file);
  if (choices.template === "team") files.set(".env", envFileOf(files));
  // All of them, so that a store or the MCP bridge can be added later without the clone.
  for (const { file, bytes } of source.tarballs?.values() ?? []) files.set(`vendor/${file}`, bytes);
  return files;
}

/** A new team's .env: the example's lines, and a token for each caller. */
function envFileOf(files: Map<string, string | Buffer>): string {
  const tokens = Object.entries(newTokens(parseTeam(String(files.get("team.yaml")), ".")));
  const example = String(files.get(".env.example")).replace(
    "Copy this to .env, which git and Docker ignore.",
    "Git and Docker ignore this file.",
  );
  return `${example}\n${tokens.map(([variable, token]) => `${variable}=${token}\n`).join("")}`;
}

const TEAM_SCRIPTS = {
  start: "bradk start",
  chat: "bradk chat http://localhost:9900 --as engineer",
  inbox: "bradk inbox http://localhost:9900 --as lead",
  test: "node --import tsx --test test/team.test.ts",
};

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
      ...(template === "team" && TEAM_SCRIPTS),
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
