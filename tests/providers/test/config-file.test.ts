import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AgentConfig } from "@bradk/core";
import { Agent } from "@bradk/prebuilt";
import { expect, onTestFinished, test } from "vitest";
import { modelServer } from "./rig.js";

test("every model key of config.yaml reaches its provider, and options keep their names and types", async () => {
  const first = await modelServer([{ error: { status: 401 } }], { provider: "openai" });
  const second = await modelServer(["From the fallback."], { provider: "ollama" });
  const directory = mkdtempSync(join(tmpdir(), "bradk-model-config-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const yaml = `model:
  provider: openai
  name: gpt-4.1-mini
  base-url: ${first.baseUrl}
  api-key: \${GATEWAY_KEY}
  api: responses
  temperature: 0.2
  max-output-tokens: 4000
  context-window: 32000
  options: { top_p: 0.5, parallel_tool_calls: false, metadata: { cost-centre: "007", ownerName: "\${TEAM}" } }
  headers: { X-Team: "\${TEAM}" }
  fallbacks: [{ provider: ollama, name: "qwen3:4b", base-url: "${second.url}", context-window: 9000 }]
`;
  writeFileSync(join(directory, "config.yaml"), yaml);
  const env = { GATEWAY_KEY: "sk-gateway-0123", TEAM: "radio" };
  const logger = { debug() {}, info() {}, warn() {}, error() {}, child: () => logger };
  const config = await AgentConfig.load({ path: join(directory, "config.yaml"), env, logger });
  const { content, usage } = await (await new Agent().compile({ config })).run("Hi");

  expect([content, Object.keys(usage.byModel)]).toEqual(["From the fallback.", ["gpt-4.1-mini", "qwen3:4b"]]);
  expect(first.requests[0]).toMatchObject({
    path: "/v1/responses",
    headers: { authorization: "Bearer sk-gateway-0123", "x-team": "radio" },
    body: { temperature: 0.2, max_output_tokens: 4000, top_p: 0.5, parallel_tool_calls: false },
  });
  expect(first.requests[0].body.metadata).toEqual({ "cost-centre": "007", ownerName: "radio" });
  expect(second.requests[0].body.options).toEqual({ num_ctx: 9000 });
  expect(JSON.stringify(second.requests[0].headers)).not.toMatch(/radio|gateway/);
});
