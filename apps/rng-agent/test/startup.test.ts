import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { AgentConfig } from "@bradk/core";
import { startModelServer } from "@bradk/testing";
import { expect, test } from "vitest";
import { bundled } from "../../../vitest.bundled.js";
import { RngGraph } from "../src/graph.js";
import { APP, startApp } from "./app-process.js";
import { curl } from "./tutorial-request.js";

const TSX = pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href;

const FROM_SOURCE = ["--import", TSX, "--conditions=@bradk/source", join(APP, "src/main.ts")];
const PROVIDERS =
  "openai azure deepseek gemini-compatible mistral openrouter nvidia llama.cpp anthropic google ollama".split(" ");
const start = async (env, files) => startApp([await bundled(join(APP, "src/main.ts"))], env, files);

test("with a key but no MODEL it says that it is not an LLM, its curl works, and SIGTERM ends it cleanly", async () => {
  const { child, exited, output, outputSoFar } = await startApp(FROM_SOURCE, { OPENAI_API_KEY: "sk-alone" });
  expect(output).toMatch(/NOT an LLM.*MODEL=openai:.*key alone does not count/s);
  // The log is written in the background, so its line may come after the welcome.
  await expect.poll(outputSoFar).toMatch(/MCP at http:\/\/localhost:\d+\/mcp/);
  const [, url, body] = output.match(/curl -N '(\S+)' -H 'Content-Type: application\/json' -d '(.*)'/);
  expect((await curl(url, body)).at(-2).artifact.parts[0].text).toMatch(/^Here are your random numbers/);
  child.kill("SIGTERM");
  expect(await exited).toBe(0);
});

test("with a model in .env it uses that, and shows no notice", async () => {
  await using model = await startModelServer(["From the model."]);
  const lines = Object.entries(model.env).map(([name, value]) => `${name}=${value}\n`);
  // Vitest sets BASE_URL=/, and the real environment beats .env.
  const { output } = await start({ BASE_URL: "" }, { ".env": lines.join("") });
  expect(output).not.toContain("LLM");
  expect((await curl(output.match(/curl -N '(\S+)'/)[1])).at(-2).artifact.parts[0].text).toBe("From the model.");
});

async function expectFailure(starting, message) {
  const { exited, output } = await starting;
  expect(output).toMatch(message);
  expect(output).not.toMatch(/\n\s+at |curl/);
  expect(await exited).toBe(1);
}

test("with .env.example copied as it is, it names the placeholder and exits", async () => {
  const example = await readFile(join(APP, ".env.example"), "utf8");
  await expectFailure(start({}, { ".env": example }), /OPENAI_API_KEY is still a placeholder\. Set it/);
});

test("with a port in use, it says so and exits", async () => {
  await using other = await startModelServer([]);
  const { port } = new URL(other.url);
  await expectFailure(start({ PORT: port }), new RegExp(`${port}.*PORT`));
});

test("with a bad config, it names the file and key and exits", async () => {
  await expectFailure(start({}, { "config.yaml": "checkpoints: sometimes\n" }), /config\.yaml:1: checkpoints/);
});

test.each([
  [{ MODEL: "openai:gpt-4.1-mini" }, /needs a key\. Set OPENAI_API_KEY/],
  [{ MODEL: "big", MODEL_PROVIDER: "acme" }, /"acme" is unknown.*one of: openai/],
])("a model that cannot be used, %j, never falls back on the rules", async (env, message) => {
  await expect(new RngGraph().compile({ config: AgentConfig.from({}, { env }) })).rejects.toThrow(message);
});

test.for(PROVIDERS)("it answers the README's curl through a strict %s", async (provider) => {
  const draw = { toolCalls: [{ name: "random_number_generator", args: { min_value: 41, max_value: 41 } }] };
  const script = ({ messages }) => (messages.at(-1).role === "tool" ? `Drawn: ${messages.at(-1).text}` : draw);
  await using model = await startModelServer(script, { provider });
  const { output } = await start(model.env);
  const [, body] = (await readFile(join(APP, "../../README.md"), "utf8")).match(/^curl -N .* -d '([^']+)'/m);
  const events = await curl(output.match(/curl -N '(\S+)'/)[1], body);
  expect(events.at(-1).status.state).toBe("completed");
  expect(events.at(-2).artifact.parts[0].text).toBe("Drawn: [41]");
  // Only its refusal shows that Mistral takes no stream_options.
  expect(model.refusals).toHaveLength(provider === "mistral" ? 1 : 0);
});

test("each code block of the tutorial is the file that it names", async () => {
  const tutorial = await readFile(join(APP, "../../docs/tutorial.md"), "utf8");
  const blocks = [...tutorial.matchAll(/^```(\w+)(?: title="(.+)")?\n([\s\S]*?)^```$/gm)];
  const code = blocks.filter(([, language]) => !["sh", "text", "mermaid"].includes(language));
  expect(code.map(([, , file]) => file)).toEqual(expect.arrayContaining(["apps/rng-agent/src/graph.ts"]));
  for (const [, , file, text] of code) expect(text, file).toBe(await readFile(join(APP, "../..", file), "utf8"));
});
