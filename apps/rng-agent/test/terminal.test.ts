import { join } from "node:path";
import { expect, test } from "vitest";
import { bundled } from "../../../vitest.bundled.js";
import { APP, startApp } from "./app-process.js";

const main = await bundled(join(APP, "src/main.ts"));
const AS_TERMINAL = ["--import", "data:text/javascript,process.stdout.isTTY=true"];

test("on a terminal the start says the address, model, store and a command to try, and no JSON log", async () => {
  const env = { NO_COLOR: "1", MODEL: "ollama:qwen3:0.6b", BASE_URL: "http://127.0.0.1:1" };
  const { output } = await startApp([...AS_TERMINAL, main], env);
  expect(output.split("\n").filter(Boolean)).toEqual([
    expect.stringMatching(/INFO: RNG Agent is running\.$/),
    expect.stringMatching(/^ {2}A2A +http:\/\/localhost:\d+\/?$/),
    expect.stringMatching(/^ {2}MCP +http:\/\/localhost:\d+\/mcp$/),
    "  Model  ollama:qwen3:0.6b",
    expect.stringMatching(/^ {2}Store +sqlite, in .*RNG Agent\.db$/),
    expect.stringMatching(/Try it:$/),
    expect.stringMatching(/^ {2}curl -N 'http/),
  ]);
});

test("elsewhere the log of the start is JSON", async () => {
  const { outputSoFar } = await startApp([main]);
  const logged = () => (outputSoFar().match(/^\{.*\}$/gm) ?? []).map((line) => JSON.parse(line));
  await expect.poll(logged).toMatchObject([
    { file: expect.stringMatching(/RNG Agent\.db$/), msg: expect.stringContaining("Tasks are kept in") },
    { url: expect.any(String), mcpUrl: expect.any(String), msg: expect.stringContaining("is serving A2A at") },
  ]);
});
