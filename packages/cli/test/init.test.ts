import { existsSync, readdirSync, readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { PROVIDERS, STORES, TEMPLATES } from "../src/init/choices.js";
import { createProgram } from "../src/program.js";
import { folder, inProcess } from "./rig.js";

// tests/packaging installs and runs what is written here.
const REGISTRY = ["--registry", "https://registry.example.test/npm"];

async function init(name, ...flags) {
  const directory = `${folder()}/${name}`;
  const result = await inProcess(["init", directory, "--yes", ...flags]);
  const read = (file) => readFileSync(`${directory}/${file}`, "utf8");
  return { ...result, directory, read, manifest: JSON.parse(read("package.json")) };
}

describe("bradk init", () => {
  it("writes a simple agent that needs only what it uses, and installs nothing", async () => {
    const { code, directory, read, manifest } = await init("My Café's Agent", ...REGISTRY);
    expect(readdirSync(directory)).toEqual(
      expect.arrayContaining(["README.md", ".env.example", "Dockerfile", ".gitignore"]),
    );
    expect(existsSync(`${directory}/node_modules`)).toBe(false);
    expect(read(".npmrc")).toBe("@bradk:registry=https://registry.example.test/npm/\n");
    expect(parse(read("config.yaml")).persistence).toEqual({ type: "sqlite" });
    expect(manifest.name).toBe("my-cafe-s-agent");
    expect(Object.keys(manifest.dependencies).join(" ")).toBe(
      "@bradk/a2a-server @bradk/core @bradk/llm @bradk/prebuilt @langchain/core @langchain/langgraph zod",
    );
    expect(code).toBe(0);
  });

  it("names in its help the store that it takes by default", async () => {
    const { read } = await init("agent", ...REGISTRY);
    const command = createProgram().commands.find((command) => command.name() === "init");
    const { description } = command.options.find(({ long }) => long === "--store");
    expect(description).toBe(`default: ${parse(read("config.yaml")).persistence.type}`);
  });

  const providers = Object.keys(PROVIDERS);
  const mixes = TEMPLATES.filter((template) => template !== "team")
    .flatMap((template) => STORES.map((store) => ({ template, store })))
    .map((mix, n) => ({
      ...mix,
      provider: providers[n % providers.length],
      mcp: n % 2 === 1,
    }));

  it.each(mixes)("writes sound files for %o", async ({ template, store, provider, mcp }) => {
    const flags = ["--template", template, "--store", store, "--provider", provider, ...(mcp ? ["--mcp"] : [])];
    const { read, manifest } = await init("7", ...REGISTRY, ...flags);
    const needs = { ...manifest.dependencies, ...manifest.devDependencies };
    for (const range of Object.values(needs)) expect(range).toMatch(/^[\^~]?\d+\.\d+\.\d+/);
    expect(["@bradk/store-sqlite", "@bradk/store-postgres", "@bradk/mcp-bridge"].map((name) => name in needs)).toEqual([
      false,
      store === "postgres",
      mcp,
    ]);
    expect(JSON.parse(read("agent.json")).name).toBe("Agent 7");
    const config = parse(read("config.yaml"));
    expect([config.model.provider, config.persistence.type]).toEqual([provider, store]);

    const documents = parseAllDocuments(read("kubernetes.yaml"));
    expect(documents.flatMap(({ errors }) => errors)).toEqual([]);
    const { spec } = documents[0].toJS();
    expect(spec.replicas).toBe(store === "postgres" ? 2 : 1);
    expect(spec.template.spec.containers[0]).toMatchObject({
      livenessProbe: { httpGet: { path: "/healthz" } },
      readinessProbe: { httpGet: { path: "/readyz" } },
    });
    expect(read("Dockerfile")).toMatch(/^RUN mkdir -p data && chown 1000.*^USER 1000/ms);
    expect(spec.template.spec.volumes !== undefined).toBe(store === "sqlite");
    expect(spec.template.spec.containers[0].env.map(({ name }) => name)).toEqual(["URL", "BRADK_AUTH_TOKEN"]);
    for (const file of ["Dockerfile", "kubernetes.yaml", "config.yaml"])
      expect(read(file)).not.toMatch(/BRADK_AUTH\b|auth: none/);
    for (const file of [".gitignore", ".dockerignore"]) expect(read(file)).toMatch(/^data\/?$/m);
  });

  it.each([
    [["--registry", "registry.example.test"], /http or https address/],
    [["--registry", "https://me:secret@registry.example.test"], /no password/],
    [["--registry", "https://registry.npmjs.test"], /public registry/],
    [[...REGISTRY, "--tarballs", "."], /not both/],
    [["--tarballs", "nowhere"], /holds no bradk-\*\.tgz/],
  ])("refuses %j, and writes nothing", async (flags, message) => {
    const parent = folder();
    await expect(inProcess(["init", `${parent}/agent`, "--yes", ...flags])).rejects.toThrow(message);
    expect(readdirSync(parent)).toEqual([]);
  });

  it("leaves a folder that holds anything alone", async () => {
    const directory = folder({ "README.md": "mine" });
    await expect(inProcess(["init", directory, "--yes", ...REGISTRY])).rejects.toThrow(/not an empty folder/);
    expect(readdirSync(directory)).toEqual(["README.md"]);
  });
});
