import { expect, test } from "vitest";
import { parse } from "yaml";
import { AgentConfig } from "../src/index.js";

const settingsOf = (text, env = {}) => AgentConfig.from(parse(text, { merge: true }), { env }).settings;

test.each([
  ["authentication: {tokens: {a: b}}", 'authentication is not a known key. Did you mean "auth"?'],
  ["limits: {max-token: 5}", 'limits.max-token is not a known key. Did you mean "max-tokens"?'],
  ["limit: {max-tokens: 5}", 'Did you mean "limits"?'],
  ["persistance:", 'Did you mean "persistence"?'],
  ["model: {fallbacks: [{name: a, temprature: 1}]}", "model.fallbacks[0].temprature is not a known key"],
  ["remote-agents: [{name: a, url: 'http://a', header: {}}]", 'Did you mean "headers"?'],
  ["prices: {a: {input: 1, output: 1, cached: 1}}", 'Did you mean "cached-input"?'],
  ["telemetry: {output: [{type: local, file: a}]}", 'Did you mean "file-path"?'],
  ["owner-team: ran", "A key of your own has to start with x-."],
  ["mcp-servers: {x-feed: {url: 'http://a', tool: [a]}}", 'Did you mean "tools"?'],
  ["mcp-servers: [{name: a, command: b, tools: }]", "tools must be a list"],
  ["mcp-servers: [{name: a, command: b, tools: '${UNSET:-}'}]", "tools must be a list"],
  ["mcp-servers: [{name: a, command: b, no-approval: true}]", "no-approval must be a list"],
  ["auth: false", "auth must be none, or a map with tokens or jwt"],
  ["auth: '${UNSET:-}'", "auth must be none, or a map with tokens or jwt"],
  ["auth: {x-note: later}", "auth is empty"],
  ["persistence: {url: a.db}", "persistence.type must be sqlite or postgres"],
])("%j is an error", (text, message) => {
  expect(() => settingsOf(text)).toThrow(message);
});

test("x- keys are free at any depth, and a header, server or model that is called so stays", () => {
  const settings = settingsOf(`
x-shared: &shared { timeout: 5, x-why: "\${UNSET}" }
limits: { X-Note: generous }
auth: { x-owner: ops, tokens: { a: token } }
prices: { x-checked: today, x-ai/grok: { input: 1, output: 2, x-source: list } }
mcp-servers:
  x-base: { timeout: 1 }
  x-feed: { <<: *shared, url: "http://a", headers: { x-api-key: abc } }
`);
  expect(settings.prices).toEqual({ "x-ai/grok": { input: 1, output: 2 } });
  expect(settings.mcpServers).toMatchObject([{ name: "x-feed", timeout: 5, headers: { "x-api-key": "abc" } }]);
  expect(settings.auth).toEqual({ tokens: { a: "token" } });
});

test("every key of the Python kit is known", () => {
  const settings = settingsOf(`
checkpoints: false
agent_card: ./agent.json
endpoint: { url: "http://localhost", port: 9900 }
model: { provider: openai, name: m, base_url: "http://a", reasoning_effort: low, service_tier: flex }
telemetry:
  service_name: s
  project_name: p
  privacy: 1
  output: [{ type: remote, endpoint: "http://b" }, { type: local, file_path: spans.jsonl }]
remote-agents: [{ name: a, url: "http://a", protocol: A2A, required: false, timeout: 5 }]
mcp-servers: [{ name: b, url: "http://b", required: false, timeout: 5 }]
`);
  expect(settings.telemetry).toMatchObject({ privacy: "content", output: [{ type: "remote" }, { type: "local" }] });
});

test.each([
  ["enabled: false, exporter: otlp", { endpoint: undefined, output: [] }],
  ["enabled: true, exporter: otlp", { endpoint: "http://b", output: [{ type: "remote" }] }],
  ["enabled: true, exporter: file, file_path: a", { endpoint: undefined, output: [{ type: "local", filePath: "a" }] }],
])("its earlier telemetry keys keep their meaning: %s", (keys, telemetry) => {
  expect(settingsOf(`telemetry: { endpoint: "http://b", ${keys} }`).telemetry).toMatchObject(telemetry);
});

test("checkpoints are off by default, on with persistence, and as written beside it", () => {
  const texts = ["{}", "persistence: {type: sqlite}", "{checkpoints: false, persistence: {type: sqlite}}"];
  expect(texts.map((text) => settingsOf(text).checkpoints)).toEqual([false, true, false]);
});

test.each([
  [{ BRADK_AUTH: "off" }, "BRADK_AUTH can only be none"],
  [{ BRADK_AUTH_TOKEN: "$TOKEN" }, "BRADK_AUTH_TOKEN must be a token"],
])("%j is an error", (env, message) => {
  expect(() => settingsOf("{}", env)).toThrow(message);
});
