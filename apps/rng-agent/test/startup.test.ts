import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFile, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { AgentConfig } from "@bradk/core";
import { startModelServer } from "@bradk/testing";
import { expect, onTestFinished, test } from "vitest";
import { RngGraph } from "../src/graph.js";
import { curl } from "./tutorial-request.js";

const APP = join(import.meta.dirname, "..");
const TSX = pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href;

/** Starts the app as a process, in a folder of its own, where no developer's .env is. */
async function start(env = {}, files = {}) {
  const cwd = await mkdtemp(join(tmpdir(), "rng-agent-"));
  for (const file of ["agent.json", "config.yaml"]) await copyFile(join(APP, file), join(cwd, file));
  for (const [file, text] of Object.entries(files)) await writeFile(join(cwd, file), text);
  const args = ["--import", TSX, "--conditions=@bradk/source", join(APP, "src/main.ts")];
  const child = spawn(process.execPath, args, { cwd, env: { ...process.env, PORT: "0", MCP_PORT: "0", ...env } });
  const exited = once(child, "close").then(([code]) => code);
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exited;
    await rm(cwd, { recursive: true });
  });
  let output = "";
  await new Promise((resolve) => {
    const read = (text) => {
      output += text;
      if (/curl .*\n/.test(output)) resolve();
    };
    for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", read);
    exited.then(resolve);
  });
  return { child, exited, output, outputSoFar: () => output };
}

test("with a key but no MODEL it says that it is not an LLM, its curl works, and SIGTERM ends it cleanly", async () => {
  const { child, exited, output, outputSoFar } = await start({ OPENAI_API_KEY: "sk-alone" });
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

test.each(["openai", "anthropic", "ollama", "deepseek", "nvidia", "google"])(
  "it depends on what %s needs",
  async (provider) => {
    const { dependencies } = JSON.parse(await readFile(join(APP, "package.json"), "utf8"));
    const models = await readFile(join(APP, "../../docs/models.md"), "utf8");
    expect(dependencies).toHaveProperty([models.match(new RegExp(`\\| \`${provider}\` \\| \`(\\S+)\``))[1]]);
  },
);

test("each code block of the tutorial is the file that it names", async () => {
  const tutorial = await readFile(join(APP, "../../docs/tutorial.md"), "utf8");
  const blocks = [...tutorial.matchAll(/^```(\w+)(?: title="(.+)")?\n([\s\S]*?)^```$/gm)];
  const code = blocks.filter(([, language]) => !["sh", "text", "mermaid"].includes(language));
  expect(code.map(([, , file]) => file)).toEqual(expect.arrayContaining(["apps/rng-agent/src/graph.ts"]));
  for (const [, , file, text] of code) expect(text, file).toBe(await readFile(join(APP, "../..", file), "utf8"));
});
