import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, it, vi } from "vitest";
import { parse } from "yaml";
import { createProgram } from "../src/program.js";
import { card, folder, inProcess } from "./rig.js";

const model = { provider: "openai", name: "gpt-4.1-mini" };
const SECRET = "s3cr3t0f7c1d9b2e4a";

afterEach(() => vi.unstubAllEnvs());

/** The folders of agents with these configs. */
function agents(configs) {
  const files = Object.entries(configs).flatMap(([name, config]) => [
    [`${name}/agent.json`, card],
    [`${name}/config.yaml`, { model, ...config }],
    [`${name}/.env`, `SERVER_URL=http://net/${SECRET}\nOPENAI_API_KEY=${SECRET}\n`],
  ]);
  const root = folder(Object.fromEntries(files));
  return Object.keys(configs).map((name) => join(root, name));
}

/** Runs the command, and reads its manifest as Kubernetes does. */
async function manifest(...args) {
  const { code, stdout, stderr } = await inProcess(["manifest", ...args]);
  expect(code).toBe(0);
  expect(stdout + stderr).not.toContain(SECRET);
  return { ...parse(stdout, { version: "1.1" }), stderr };
}

const refusal = (...args) =>
  createProgram()
    .parseAsync(["manifest", ...args], { from: "user" })
    .then(
      () => "It was not refused.",
      ({ message }) => message,
    );

const withServer = (url) => agents({ netops: { "mcp-servers": [{ name: "net", url }] } });

describe("secrets", () => {
  it("are named in a CompositionModel, and need not be set", async () => {
    vi.stubEnv("LEAD_TOKEN", SECRET);
    const config = {
      endpoint: { port: "${PORT}" },
      auth: { tokens: { lead: "${LEAD_TOKEN}", ops: SECRET, engineer: `\${ENGINEER_TOKEN:-${SECRET}}` } },
      persistence: { type: "postgres", url: "${DATABASE_URL}" },
    };
    const { deploymentModes } = await manifest("composition-model", ...agents({ netops: config }));
    expect(deploymentModes.netops.env).toEqual(
      ["LEAD_TOKEN", "ENGINEER_TOKEN", "DATABASE_URL"].map((key) => ({
        name: key,
        valueFrom: { secretKeyRef: { name: "netops", key, optional: true } },
      })),
    );
  });

  it.each([
    ["${SERVER_URL}", "", "${SERVER_URL}"],
    ["${SERVER_URL}", "http://net.svc:8080/v1/mcp", "http://net.svc:8080/v1/mcp"],
    ["${SERVER_URL}", `https://net/${SECRET}/mcp`, "${SERVER_URL}"],
    ["${SERVER_URL}", `https://me:${SECRET}@net/mcp`, "${SERVER_URL}"],
    [`\${SERVER_URL:-https://net/mcp?k=${SECRET}}`, "", "${SERVER_URL}"],
    ["https://net/mcp?key=${NET_KEY}", "", "https://net/mcp?key=${NET_KEY}"],
    ["https://net/${NET_KEY}", "", "https://net/${NET_KEY}"],
    ["https://me:${NET_KEY}@net/mcp", "", "https://me:${NET_KEY}@net/mcp"],
    ["http://${NET_HOST}:8080/mcp", "", "http://${NET_HOST}:8080/mcp"],
  ])("stay out of the address %s, with SERVER_URL=%s", async (written, value, expected) => {
    vi.stubEnv("SERVER_URL", value).stubEnv("NET_KEY", "word");
    const { spec } = await manifest("aifabric", ...withServer(written));
    expect(spec.mcp[0].external.baseUrl).toBe(expected);
  });

  it.each([
    `http://me:${SECRET}@net/mcp`,
    `http://net/mcp?k=${SECRET}`,
    `http://\${HOST}/${SECRET}`,
    "http://me:word@${HOST}/mcp",
  ])("that are written into an address such as %s are refused, and not repeated", async (url) => {
    const message = await refusal("aifabric", ...withServer(url));
    expect(message).toMatch(/"net".*Put it in a variable/);
    expect(message).not.toContain(SECRET);
  });

  it("in a model's or a collector's settings stay out", async () => {
    vi.stubEnv("GATEWAY", `https://gateway/${SECRET}/v1`);
    const config = {
      model: { ...model, "api-key": SECRET, "base-url": "${GATEWAY}", headers: { "x-key": SECRET } },
      telemetry: { endpoint: `https://traces/?k=${SECRET}` },
    };
    const { spec, stderr } = await manifest("aifabric", ...agents({ netops: config }));
    expect([spec.llms[0].endpoint, spec.telemetry]).toEqual([undefined, undefined]);
    expect(stderr).toMatch(/--telemetry-endpoint.*model.base-url uses \$\{GATEWAY\}/s);
  });
});

it.each([
  [{ "5g": {} }, [], /"5g".*Start it with a letter/],
  [{ ["a".repeat(64)]: {} }, [], /Kubernetes would refuse.*1 to 63/],
  [{ 网络: {} }, [], /网络 gives the name "", which Kubernetes would refuse/],
  [{ net_ops: {}, NetOps: {} }, [], /Two folders give the name "net-ops"/],
  [{ a: {} }, ["--name", "My Fabric"], /--name.*Kubernetes would refuse/],
  [{ a: {} }, ["--namespace", ""], /--namespace.*Kubernetes would refuse/],
  [{ a: {} }, ["--image-pull-secret", "a_b"], /--image-pull-secret.*Kubernetes would refuse/],
  [{ a: { model: {} } }, [], /config.yaml names no model/],
  [{ a: { modle: {} } }, [], /config.yaml:\d: modle is not a known key/],
  [
    { a: { mcpServers: { net: { url: "http://one" } } }, b: { mcpServers: { Net: { url: "http://two" } } } },
    [],
    /another url/,
  ],
])("refuses %j %j", async (configs, flags, message) => {
  expect(await refusal("aifabric", ...agents(configs), ...flags)).toMatch(message);
});

it.each(["no", "1_000", "0o17", "1.10", "12:30", "a: b # c", "x\n---\nkind: Pod", "*a", "~"])(
  "keeps %j as text",
  async (name) => {
    const { metadata, spec } = await manifest(
      "aifabric",
      ...agents({ on: { model: { ...model, name } } }),
      "--name",
      "1e3",
    );
    expect([metadata.name, spec.agents[0].name, spec.llms[0].model]).toEqual(["1e3", "on", name]);
  },
);

it("keeps an agent off the gateway of another that has the same model", async () => {
  const configs = {
    a: { model: { ...model, "base-url": "http://gateway/v1" } },
    b: { model: { name: "openai:gpt-4.1-mini" } },
  };
  const { spec } = await manifest("aifabric", ...agents(configs));
  expect(spec.llms.map(({ endpoint }) => endpoint?.baseUrl)).toEqual(["http://gateway/v1", undefined]);
  expect(spec.agents.map(({ internal }) => internal.llm)).toEqual(["openai-gpt-4-1-mini", "openai-gpt-4-1-mini-2"]);
});

it.each([2, 1])("keeps it off that gateway in a file that has %i of the two", async (count) => {
  const both = agents({ a: { model: { ...model, "base-url": "https://proxy.example.com/v1" } }, b: {} });
  const file = join(folder({}), "fabric.yaml");
  await inProcess(["manifest", "aifabric", ...both.slice(0, count), "-o", file]);
  await inProcess(["manifest", "aifabric", ...both, "-o", file]);
  const { spec } = parse(readFileSync(file, "utf8"));
  const llms = spec.agents.map(({ internal }) => spec.llms.find(({ name }) => name === internal.llm));
  expect(llms.map(({ endpoint }) => endpoint?.baseUrl)).toEqual(["https://proxy.example.com/v1", undefined]);
});

it("gives each fallback the variables that it needs", async () => {
  const names = ["openai:b", "c", "ollama:d", "azure:e"].map((name) => ({ name }));
  const fallbacks = [{ provider: "anthropic", name: "a" }, ...names, { name: "google:f", "api-key": "${OWN}" }];
  const config = { auth: "none", model: { ...model, fallbacks } };
  const { deploymentModes } = await manifest("composition-model", ...agents({ netops: config }));
  const needed = ["OWN", "ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT"];
  expect(deploymentModes.netops.env.map(({ name }) => name)).toEqual(needed);
});

it("takes the model from the shell when the config names none", async () => {
  vi.stubEnv("MODEL", "ollama:qwen3:4b").stubEnv("BASE_URL", "http://ollama.svc:11434");
  const { spec } = await manifest("aifabric", ...agents({ a: { model: {} } }));
  const endpoint = { baseUrl: "http://ollama.svc:11434" };
  expect(spec.llms).toEqual([{ name: "ollama-qwen3-4b", provider: "ollama", model: "qwen3:4b", endpoint }]);
});

it("updates a file, and keeps what was added by hand", async () => {
  const [directory] = agents({ netops: { "mcp-servers": [{ name: "net", url: "http://localhost:8000/mcp" }] } });
  const [composition, fabric] = ["composition-model.yaml", "aifabric.yaml"].map((name) => join(directory, name));
  const read = (file) => readFileSync(file, "utf8");
  const edit = (file, from, to) => writeFileSync(file, read(file).replace(from, to));
  await manifest(
    "composition-model",
    directory,
    "-o",
    composition,
    "--name",
    "radio",
    "--namespace",
    "ran",
    "--vendor",
    "abc",
  );
  edit(composition, "rules: []", "rules: [{verbs: [get]}] # by hand");
  const before = read(composition);
  await manifest("composition-model", directory, "-o", composition, "--image", "hub.example.com/netops:2");
  expect(read(composition)).toBe(before.replace("netops:1.0.0", "hub.example.com/netops:2"));

  await manifest("aifabric", directory, "-o", fabric);
  edit(fabric, "localhost:8000", "net.svc");
  edit(fabric, "role: none", "role: worker # by hand");
  const edited = read(fabric);
  expect(parse(edited)).toMatchObject({
    metadata: { namespace: "ran" },
    spec: { agents: [{ internal: { model: "radio/netops" } }] },
  });
  await manifest("aifabric", directory, "-o", fabric);
  expect(read(fabric)).toBe(edited);
  writeFileSync(join(directory, "config.yaml"), "model: { provider: ollama, name: qwen3 }");
  await manifest("aifabric", directory, "-o", fabric);
  expect(parse(read(fabric)).spec.agents[0].internal).toEqual({
    model: "radio/netops",
    llm: "ollama-qwen3",
    role: "worker",
  });
  expect(await refusal("aifabric", directory, "-o", composition)).toMatch(/not of the kind AIFabric/);
});
