// `bradk manifest` against `bat manifests`, on a blueprint that the Python CLI itself writes.
import { createHash } from "node:crypto";
import { appendFileSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, expect, it } from "vitest";
import { parse } from "yaml";
import { bundled } from "../../../vitest.bundled.js";
import { pythonOf, run, SCRIPTS } from "./pythons.js";

const python = pythonOf("2026.10");
const requirements = join(SCRIPTS, "bat-cli-2026.10.txt");
const cache = dirname(dirname(dirname(python)));
const cli = join(
  cache,
  `bat-cli-${createHash("sha256").update(readFileSync(requirements)).digest("hex").slice(0, 12)}`,
);
const scratch = mkdtempSync(join(tmpdir(), "bradk-manifests-"));
const root = join(scratch, "demo");
const env = { ...process.env, PYTHONPATH: cli, METRICS_URL: "http://metrics.monitoring.svc:8080/mcp" };
const AGENTS = ["cluster_view", "hermes", "netops"];

/** Runs several commands of `bat` in one process, since it takes seconds to load. */
const BAT = `import json, os, sys
from cli import app
for folder, args in json.loads(sys.argv[1]):
    os.chdir(folder)
    assert not app(args, standalone_mode=False), args`;
const bat = (...commands) =>
  run(python, ["-c", BAT, JSON.stringify(commands.map(([cwd, line]) => [cwd, line.split(" ")]))], { env });

const read = (file) => parse(readFileSync(join(root, file), "utf8"), { version: "1.1" });
let bradk;

beforeAll(async () => {
  if (!existsSync(join(cli, "ready"))) {
    await run(join(cache, "uv/bin/uv"), [
      "-q",
      "pip",
      "install",
      "-p",
      python,
      "--no-deps",
      "--target",
      cli,
      "-r",
      requirements,
    ]);
    writeFileSync(join(cli, "ready"), "");
  }
  const main = await bundled(fileURLToPath(new URL("../../../packages/cli/src/main.ts", import.meta.url)));
  bradk = (line) => run(process.execPath, [main, "manifest", ...line.split(" ")], { cwd: root, env });
  await bat(
    [scratch, "init blueprint demo"],
    [root, "add agent netops --port 9309"],
    [root, "add agent hermes --port 9310"],
    [root, "add agent cluster_view --port 9311 --model-provider ollama --model qwen3:4b"],
  );
  const edit = (agent, from, to) => {
    const file = join(root, agent, "config.yaml");
    writeFileSync(file, readFileSync(file, "utf8").replace(from, to));
  };
  edit("cluster_view", /# base_url: \S+/, "base_url: http://ollama.models.svc:11434");
  edit(
    "hermes",
    /output: \[\]/,
    'output: [{ type: remote, endpoint: "http://phoenix.svc:6006" }]\n  project_name: radio',
  );
  appendFileSync(
    join(root, "netops/config.yaml"),
    `
remote-agents:
  - { name: Messenger, url: "http://localhost:9310" }
  - { name: ClusterView, url: "http://viewer.example.test" }
  - { name: Stranger, url: "http://stranger.example.test" }
mcp-servers:
  - { name: RanTools, url: "http://ran.trirematics.svc:8080/mcp" }
  - { name: Knowledge, url: "http://localhost:9320/mcp" }
  - { name: Metrics, url: "\${METRICS_URL}" }
  - { name: Logs, url: "\${UNSET_LOGS_URL}" }
`,
  );
  writeFileSync(join(root, "by-hand.yaml"), BY_HAND);
  writeFileSync(join(root, "ours-by-hand.yaml"), BY_HAND);
  await bat(
    [
      root,
      "manifests composition-model --vendor abc --docker-registry hub.example.com --version 1.2.3 --namespace ran",
    ],
    [root, "manifests aifabric --image-pull-secret hub"],
    [root, "manifests aifabric -o by-hand.yaml --telemetry-endpoint http://other.svc:4318"],
  );
});

afterAll(() => rmSync(scratch, { recursive: true, force: true }));

const BY_HAND = `apiVersion: orama.trirematics.io/v1
kind: AIFabric
metadata: { name: shared, labels: { team: radio } }
spec:
  llms:
    - { name: main, provider: openai, model: gpt-6-luna, apiKeySecretRef: { name: ours, key: KEY } }
  mcp:
    - { name: knowledge, type: external, external: { baseUrl: "http://knowledge.svc/mcp" } }
  agents:
    - { name: stranger, type: external }
    - { name: hermes, type: internal, chattable: false, internal: { model: x/y, llm: old, role: worker, dependencies: [gone] } }
`;

it("the AIFabric is the one that the Python CLI writes", async () => {
  await bradk(`aifabric ${AGENTS.join(" ")} --image-pull-secret hub -o ours.yaml`);
  expect(read("aifabric.yaml").spec.agents.at(-1).internal.dependencies).toEqual(["hermes", "cluster-view"]);
  expect(read("ours.yaml")).toEqual(read("aifabric.yaml"));
});

it("a fabric that was written by hand is updated as the Python CLI updates it", async () => {
  await bradk(`aifabric ${AGENTS.join(" ")} -o ours-by-hand.yaml --telemetry-endpoint http://other.svc:4318`);
  expect(read("by-hand.yaml").spec.agents).toHaveLength(4);
  expect(read("ours-by-hand.yaml")).toEqual(read("by-hand.yaml"));
});

it("the CompositionModel is the Python CLI's, but for each mode's environment and probe", async () => {
  const flags = "--name demo --namespace ran --vendor abc --image hub.example.com/demo:1.2.3 -o ours-model.yaml";
  for (const agent of AGENTS) await bradk(`composition-model ${agent} ${flags}`);
  const expected = read("composition-model.yaml");
  expect(Object.keys(expected.deploymentModes)).toHaveLength(3);
  for (const mode of Object.values(expected.deploymentModes)) {
    // Their image holds several cards, and ours one. Ours starts only with auth.
    expect(mode.env).toEqual([{ name: "AGENT_CARD_PATH", value: `${mode.args[0]}/agent.json` }]);
    const secretKeyRef = { name: `${mode.name}-auth`, key: "token", optional: true };
    mode.env = expect.arrayContaining([{ name: "BRADK_AUTH_TOKEN", valueFrom: { secretKeyRef } }]);
    mode.readinessProbe = { ...mode.readinessProbe, timeoutSeconds: 5 };
    mode.readinessProbe.httpGet.path = "/readyz";
  }
  expect(read("ours-model.yaml")).toEqual(expected);
});
