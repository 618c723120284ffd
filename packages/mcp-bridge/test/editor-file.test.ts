import { copyFileSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { AgentConfig } from "@bradk/core";
import { expect, onTestFinished, test } from "vitest";
import { mcpConnector } from "../src/index.js";
import { here } from "./rig.js";

const MCP_JSON = `// Servers of this workspace
{
\t"inputs": [{ "type": "promptString", "id": "net-key", "password": true }],
\t"servers": {
\t\t/* "old": { "url": "http://old/mcp" }, */
\t\t"child": {
\t\t\t"type": "stdio",
\t\t\t"command": ${JSON.stringify(process.execPath)}, // not "npx"
\t\t\t"args": ["\${workspaceFolder}/child-server.mjs", "http://net//a /* b */",],
\t\t\t"env": { "KEY": "\${input:net-key}" },
\t\t\t"gallery": true,
\t\t},
\t},
}`;

async function load(file: string, text: string, env: Record<string, string> = { NET_KEY: "k" }) {
  const workspace = realpathSync(mkdtempSync(join(tmpdir(), "bradk-editor-")));
  onTestFinished(() => rmSync(workspace, { recursive: true }));
  const path = join(workspace, file);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  copyFileSync(join(here, "child-server.mjs"), join(workspace, "child-server.mjs"));
  const logger = { debug() {}, info() {}, warn() {}, error() {}, child: () => logger };
  const config = await AgentConfig.load({ path, env, logger, connectors: [mcpConnector] });
  onTestFinished(() => config.close());
  return { workspace, config };
}

test.each([
  [".vscode/mcp.json", MCP_JSON],
  ["mcp.json", MCP_JSON.replace('"servers"', '"mcpServers"')],
])("the tools of %s are served", async (file, text) => {
  const { workspace, config } = await load(file, text);
  const about = JSON.parse(await (await config.listTools())[0]?.invoke({}));
  expect(about).toMatchObject({ cwd: workspace, args: ["http://net//a /* b */"], env: { KEY: "k" } });
});

test("a mistake is named with its line", async () => {
  await expect(load("mcp.json", MCP_JSON, {})).rejects.toThrow(/mcp.json:10: .*\$\{input:net-key\}.*variable NET_KEY/);
  await expect(load("mcp.json", MCP_JSON.replace('"stdio",', '"stdio"'))).rejects.toThrow(/mcp.json:[78]: /);
});

test("YAML in braces keeps its slashes", async () => {
  const { config } = await load("config.yaml", "{ endpoint: { url: http://agent/a } }");
  expect(config.settings.endpoint.url).toBe("http://agent/a");
});
