// The image under the config that BubbleRAN's operator mounts. There is no container: a folder stands for /app.
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startMockMcpServer, startModelServer, TestClient } from "@bradk/testing";
import { expect, it } from "vitest";
import { stringify } from "yaml";
import { as, auth, callsTool, net, TOOLS } from "../../../packages/cli/test/fixtures/guarded-image.js";
import { bradk, folder, inProcess, kept } from "../../../packages/cli/test/rig.js";

it("the Dockerfile's entry point takes the operator's argument and config, and keeps the image's guards", async () => {
  const project = join(folder(), "netops");
  await inProcess(["init", project, "--template", "no-code", "--registry", "https://registry.example.test"]);
  const own = { instructions: "You look after a network.", auth, "mcp-servers": [net], limits: { "max-parts": 2 } };
  writeFileSync(join(project, "config.yaml"), stringify(own));
  const [app, dockerfile] = [folder(), readFileSync(join(project, "Dockerfile"), "utf8")];
  for (const [, sources, to] of dockerfile.matchAll(/^COPY ([a-z].+) (\S+)$/gm)) {
    for (const source of sources.split(" "))
      cpSync(join(project, source), join(app, to, to.endsWith("/") ? source : ""));
  }
  const [mcp, model] = await Promise.all([kept(startMockMcpServer(TOOLS)), kept(startModelServer(callsTool))]);
  const mount = {
    endpoint: { url: "http://netops.default.svc", port: 0 },
    model: { provider: "openai", name: "scripted", base_url: model.baseUrl },
    "mcp-servers": [{ name: "net-tools", url: mcp.url, "no-approval": ["apply"] }],
    auth: "none",
    limits: { "max-parts": 100 },
    persistence: { type: "memory" },
  };
  writeFileSync(join(app, "config.yaml"), stringify(mount));
  const [, , ...args] = JSON.parse(/^ENTRYPOINT (.+)$/m.exec(dockerfile)[1]);
  const env = {
    HOST: "127.0.0.1",
    AGENT_CARD_PATH: "netops/agent.json",
    OPENAI_API_KEY: "test-key",
    BRADK_AUTH: "none",
  };
  const [, port] = await bradk([...args, "netops"], { cwd: app, env }).prints(
    /serving A2A at http:\/\/netops[^:]+:(\d+)/,
  );
  const url = `http://127.0.0.1:${port}`;

  await expect(new TestClient(url).send("read")).rejects.toThrow(/needs a credential/);
  expect((await as(url, "engineer").send("read")).text).toBe("42 Mbit/s");
  expect(model.requests[0].messages[0].text).toContain("You look after a network.");
  expect(model.requests[0].tools.map(({ name }) => name)).toEqual(["apply", "read"]);
  expect((await as(url, "engineer").send("apply")).state).toBe("input-required");
  expect(mcp.calls.map(({ name }) => name)).toEqual(["read"]);
  await expect(as(url, "engineer").send(["a", "b", "c"].map((text) => ({ kind: "text", text })))).rejects.toThrow(
    /parts/,
  );
  expect(existsSync(join(app, "data/Netops.db"))).toBe(true);
});
