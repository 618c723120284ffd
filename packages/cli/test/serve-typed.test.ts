import { startMockMcpServer, startModelServer, TestClient } from "@bradk/testing";
import { expect, it } from "vitest";
import { kept, serve } from "./rig.js";

const objectOf = (name, type) => ({ type: "object", properties: { [name]: { type } }, required: [name] });

it("takes and returns what input-schema and output-schema describe, and publishes both", async () => {
  const [input, output] = [objectOf("cell-id", "integer"), objectOf("max_load", "number")];
  const model = await kept(startModelServer([{ data: { max_load: "high" } }, { data: { max_load: 97 } }]));
  const { url } = await serve({ "input-schema": input, "output-schema": output }, model.env);
  const client = new TestClient(url);

  const statusText = expect.stringContaining("cell-id");
  expect(await client.send('{"cell-id": "north"}')).toMatchObject({ state: "rejected", statusText });
  expect(model.requests).toEqual([]);
  expect(await client.send('{"cell-id": 7}')).toMatchObject({ state: "completed", text: "", data: [{ max_load: 97 }] });
  const { capabilities } = await (await fetch(new URL("/.well-known/agent-card.json", url))).json();
  expect(capabilities.extensions.at(-1).params).toEqual({ input_schema: input, output_schema: output });
});

it("does not start with a bad schema", async () => {
  const env = { MODEL: "ollama:qwen3" };
  await expect(serve({ "output-schema": objectOf("load", "float") }, env)).rejects.toMatchObject({
    code: "invalid_config",
    message: expect.stringMatching(/output-schema is not a valid JSON Schema \(properties\.load\.type/),
  });
});

it("with fail-if-all-tools-fail, fails while its server does, and calls it again on a retry", async () => {
  let isDown = true;
  const mcp = await kept(startMockMcpServer({ read: () => (isDown ? Promise.reject(new Error("down")) : "97%") }));
  const model = await kept(
    startModelServer(({ messages }) => {
      const { role, text } = messages.at(-1);
      return role === "tool" ? `Load: ${text}` : { toolCalls: [{ name: "read" }] };
    }),
  );
  const config = { "fail-if-all-tools-fail": true, "mcp-servers": [{ name: "net", url: mcp.url }] };
  const { url } = await serve(config, model.env);
  const client = new TestClient(url);
  const failed = await client.send("How is it?");
  expect(failed).toMatchObject({ state: "failed", metadata: { error: { code: "tool_error" } } });

  isDown = false;
  const retry = await fetch(new URL(`/bradk/tasks/${failed.id}/retry`, url), { method: "POST" });
  const { task_id } = await retry.json();
  await expect.poll(async () => (await client.get(task_id)).text).toBe("Load: 97%");
});
