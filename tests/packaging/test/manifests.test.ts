import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { refusalOf } from "../../../scripts/private-registry.js";
import { publishedPackages, ROOT } from "../../../scripts/workspace.js";

const STORES = ["store-postgres", "store-sqlite"];
const OPTIONAL = ["mcp-bridge", "store-postgres", "telemetry"];
const BACKENDS = [...OPTIONAL, "store-sqlite"];

/** The siblings that each package may install, must be given, and may be given. */
const DIRECTIONS = {
  core: {},
  testing: {},
  llm: { peers: ["core"] },
  prebuilt: { peers: ["core", "llm"] },
  console: { peers: ["core"] },
  "ui-bridge": { peers: ["core"] },
  "a2a-client": { peers: ["core"] },
  ...Object.fromEntries(BACKENDS.map((name) => [name, { peers: ["core"] }])),
  "a2a-server": {
    installs: ["a2a-client", "store-sqlite"],
    peers: ["core"],
    optional: ["console", ...OPTIONAL, "ui-bridge"],
  },
  cli: {
    installs: ["a2a-client", "a2a-server", "console", "core", "llm", "prebuilt"],
    optional: [...OPTIONAL, "testing"],
  },
};

/** The only packages that may bring each of these with them. */
const HEAVY = [
  [/^fastify$/, ["a2a-server"]],
  [/^@a2a-js\//, ["a2a-client", "a2a-server"]],
  [/^@modelcontextprotocol\//, ["mcp-bridge"]],
  [/^(pg|pg-boss|libsql|better-sqlite3)$/, STORES],
  [/^@opentelemetry\/(?!api$)/, ["telemetry"]],
  [/^@langchain\/(anthropic|deepseek|google-genai|ollama|openai)$/, []],
];

const { catalog } = parse(readFileSync(`${ROOT}/pnpm-workspace.yaml`, "utf8"));
const short = (name) => name.replace("@bradk/", "");
const siblings = (names) =>
  names
    .filter((name) => name.startsWith("@bradk/"))
    .map(short)
    .sort();

describe.each(publishedPackages())("$name", (manifest) => {
  const {
    directory,
    dependencies = {},
    peerDependencies = {},
    devDependencies = {},
    peerDependenciesMeta = {},
  } = manifest;
  const name = short(manifest.name);
  const optional = Object.keys(peerDependencies).filter((peer) => peerDependenciesMeta[peer]?.optional);
  const peers = Object.keys(peerDependencies).filter((peer) => !optional.includes(peer));

  it("depends on its siblings only in the allowed directions", () => {
    expect(DIRECTIONS).toHaveProperty([name]);
    const found = {
      installs: siblings(Object.keys(dependencies)),
      peers: siblings(peers),
      optional: siblings(optional),
    };
    expect(found).toEqual({ installs: [], peers: [], optional: [], ...DIRECTIONS[name] });
  });

  it("brings no server, SDK, driver or provider that is not its job", () => {
    const strays = [...Object.keys(dependencies), ...peers].filter((needed) =>
      HEAVY.some(([pattern, owners]) => pattern.test(needed) && !owners.includes(name)),
    );
    expect(strays).toEqual([]);
  });

  it("imports only what it declares, and an optional peer only on demand", () => {
    const files = readdirSync(`${directory}/src`, { recursive: true }).filter((file) =>
      /(?<!\.test(-d)?)\.ts$/.test(file),
    );
    const strays = files.flatMap((file) => {
      const source = readFileSync(`${directory}/src/${file}`, "utf8");
      const imports = source.matchAll(
        /^(?:import|export) (?!type )(?:[^;"=]* from )?"([^"]+)"|\bimport\("([^"]+)"\)/gm,
      );
      return [...imports].flatMap(([, eager, lazy]) => {
        const specifier = eager ?? lazy;
        if (specifier.startsWith("node:")) return [];
        const allowed = specifier.startsWith(".")
          ? new URL(specifier, `file:///package/src/${file}`).pathname.startsWith("/package/")
          : [...Object.keys(dependencies), ...peers, ...(lazy ? optional : [])].includes(
              /^(@[^/]+\/)?[^/]+/.exec(specifier)[0],
            );
        return allowed ? [] : `${file}: ${specifier}`;
      });
    });
    expect(files).not.toEqual([]);
    expect(strays).toEqual([]);
  });

  it("takes any release of a sibling peer up to the next major, and finds it in the workspace", () => {
    const wrong = siblings(Object.keys(peerDependencies)).filter(
      (peer) =>
        !/^>=[\d.]+ <\d+\.0\.0$/.test(peerDependencies[`@bradk/${peer}`]) ||
        // Otherwise pnpm would look for it on the public registry.
        devDependencies[`@bradk/${peer}`] !== "workspace:^",
    );
    expect(wrong).toEqual([]);
  });

  // An install from git reads package.json as it is, and knows no catalog. The CLI is not installed that way.
  it.skipIf(name === "cli")("spells out the catalog's range for each of its dependencies", () => {
    expect(Object.entries(dependencies).filter(([needed, range]) => range !== (catalog[needed] ?? range))).toEqual([]);
  });

  it("cannot be published from its folder", () => {
    expect(manifest.scripts.prepublishOnly).toBe("node ../../scripts/refuse-publish.js");
  });
});

it("nothing in the workspace depends on the CLI", () => {
  const { importers } = parse(readFileSync(`${ROOT}/pnpm-lock.yaml`, "utf8"));
  const users = Object.entries(importers).filter(
    ([, { dependencies, devDependencies }]) => "@bradk/cli" in { ...dependencies, ...devDependencies },
  );
  expect(users.map(([folder]) => folder).filter((folder) => !folder.startsWith("tests/"))).toEqual([]);
});

it.each([
  [undefined, /Name your private registry/],
  ["", /Name your private registry/],
  ["localhost:4873", /Name your private registry/],
  ["https://registry.npmjs.test/", /public registry/],
  ["http://REGISTRY.YARNPKG.test.:80/x", /public registry/],
  ["https://me:secret@registry.example.test", /password/],
])("a release refuses the registry %j", (registry, reason) => {
  expect(refusalOf(registry)).toMatch(reason);
});
