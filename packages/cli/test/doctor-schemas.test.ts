import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { AgentApplication } from "@bradk/a2a-server";
import { Agent } from "@bradk/prebuilt";
import { expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { bundled } from "../../../vitest.bundled.js";
import { bradk, card, folder } from "./rig.js";

async function worker(name, schemas) {
  const graph = new Agent({ llm: { provider: "ollama", model: "unused" }, ...schemas });
  const options = { graph, card: { name, description: name }, config: {}, env: { LOG_LEVEL: "silent" } };
  const { url, close } = await new AgentApplication(options).listen({ port: 0 });
  onTestFinished(close);
  return { name, url };
}

it("names each worker whose published schemas no longer fit the supervisor's code", async () => {
  const inputSchema = z.object({ cell: z.string(), hours: z.int().default(1) });
  const workers = await Promise.all([
    worker("grown", { inputSchema, outputSchema: z.object({ cause: z.string(), score: z.number() }) }),
    worker("renamed", { inputSchema: z.object({ site: z.string() }), outputSchema: z.object({ cause: z.int() }) }),
    worker("untyped", {}),
  ]);
  const agent = pathToFileURL(await bundled(join(import.meta.dirname, "fixtures/typed-supervisor.ts")));
  const config = JSON.stringify({ "remote-agents": workers });
  const directory = folder({ "agent.json": card, "config.yaml": config, "main.mjs": `import "${agent}";` });
  const { code, stdout } = await bradk(["doctor", directory, "--json"], { env: { PORT: "0" } }).done;
  expect(code).toBe(1);
  expect(JSON.parse(stdout).findings.filter(({ check }) => check.includes("schemas"))).toMatchObject([
    { check: 'schemas of "grown"', status: "ok" },
    {
      status: "fail",
      message: expect.stringMatching(/site is missing; cell is not taken.*\n.*cause is integer, not string/),
    },
    { check: 'schemas of "untyped"', status: "warn" },
  ]);
});

it("fails a config whose own schema would stop the start", async () => {
  const directory = folder({ "agent.json": card, "config.yaml": "output-schema: { type: float }" });
  const { stdout } = await bradk(["doctor", directory, "--json"], { env: { PORT: "0" } }).done;
  const message = expect.stringContaining("output-schema is not a valid JSON Schema");
  expect(JSON.parse(stdout).findings[0]).toMatchObject({ check: "config", status: "fail", message });
});
