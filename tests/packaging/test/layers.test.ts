import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { expect, it } from "vitest";
import { publishedPackages, ROOT } from "../../../scripts/workspace.js";

/**
 * Each package's folders, from the top down. One imports only from the lines below its own, type imports included.
 * `*` is the files beside the folders that no line names. The linter refuses circles among files.
 */
const LAYERS = {
  core: [
    "index.ts spi.ts calls.ts runtime.ts store-contract.ts",
    "graph store-contract",
    "runtime",
    "remote",
    "human",
    "run",
    "memory",
    "codec",
    "langgraph",
    "team net",
    "questions",
    "state usage secrets model store",
    "data",
    "settings",
    "*",
  ],
  "a2a-server": ["index.ts startup.ts team.ts", "team", "application", "protocols", "http card push observability"],
  llm: ["index.ts", "client", "providers", "context langchain", "call", "config"],
  prebuilt: ["index.ts", "agent remote react-loop.ts", "loop", "*"],
  "mcp-bridge": ["index.ts", "client server", "sdk", "*"],
  "ui-bridge": ["index.ts", "ag-ui ai-sdk", "turn"],
  cli: ["main.ts", "program.ts", "add chat dev doctor eval manifest serve start tasks", "init", "team", "process", "*"],
  testing: [
    "index.ts",
    "team",
    "model-server",
    "cassette client mock-agent mock-mcp model test-clock.ts trace-receiver.ts",
    "wire",
  ],
};

/** Every import of every source file under `folder`, with the file's path inside it. */
function importsIn(folder) {
  const files = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith(".ts"));
  return files.flatMap((file) =>
    [...readFileSync(join(folder, file), "utf8").matchAll(/(?:\bfrom |\bimport[ (])"([^"]+)"/g)].map(([, target]) => ({
      file: file.replaceAll("\\", "/"),
      target,
    })),
  );
}

const sources = Object.fromEntries(
  publishedPackages().map(({ name, directory }) => [name.replace("@bradk/", ""), importsIn(join(directory, "src"))]),
);

function upwardImports(imports, layers = ["*"]) {
  const lines = layers.map((line) => line.split(" "));
  const partOf = (path) => {
    const [first] = path.split("/");
    return first === path && !lines.flat().includes(path) ? "*" : first;
  };
  const depthOf = (part) => lines.findIndex((line) => line.includes(part));
  return imports.filter(({ file, target }) => {
    const from = partOf(file);
    if (depthOf(from) < 0) return true;
    if (!target.startsWith(".")) return false;
    const to = partOf(posix.join(posix.dirname(file), target).replace(/\.js$/, ".ts"));
    return to !== from && depthOf(to) <= depthOf(from);
  });
}

it.each(Object.keys(sources))("in %s, a folder imports only from those below it", (name) => {
  expect(sources[name].length).toBeGreaterThan(0);
  expect(upwardImports(sources[name], LAYERS[name])).toEqual([]);
});

it("finds an import that goes up or sideways, and a folder that has no layer", () => {
  const wrong = [
    { file: "run/a.ts", target: "../graph/b.js" },
    { file: "team/a.ts", target: "../net/b.js" },
    { file: "errors.ts", target: "./settings/b.js" },
    { file: "new/a.ts", target: "zod" },
  ];
  expect(upwardImports([...wrong, { file: "run/a.ts", target: "../errors.js" }], LAYERS.core)).toEqual(wrong);
});

it.each(["store-sqlite", "store-postgres", "a2a-client", "mcp-bridge"])("%s uses only core and its spi", (name) => {
  const entries = sources[name].map(({ target }) => target).filter((target) => target.startsWith("@bradk/"));
  expect(new Set(entries)).toEqual(new Set(["@bradk/core", "@bradk/core/spi"]));
});

it("the MCP SDK is imported in one folder of the bridge", () => {
  const users = sources["mcp-bridge"].filter(({ target }) => target.startsWith("@modelcontextprotocol/"));
  expect(new Set(users.map(({ file }) => posix.dirname(file)))).toEqual(new Set(["sdk"]));
});

it.each(readdirSync(join(ROOT, "apps")))("%s uses only the packages' public entries", (app) => {
  const imports = importsIn(join(ROOT, "apps", app, "src")).map(({ target }) => target);
  expect(imports.filter((target) => /^@bradk\/(?!a2a-server\/team$).+\/|packages\//.test(target))).toEqual([]);
});
