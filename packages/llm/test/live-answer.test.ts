import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import { expect, it, onTestFinished } from "vitest";
import { ChatModelClient, ChatModelClientConfig } from "../src/index.js";
import { delta, runnerOf } from "./rig.js";

const frame = (...args) => `data: ${JSON.stringify(delta(...args))}\n\n`;

it("passes each token on while the model is silent, and the last with the reply's end", async () => {
  let reply: ServerResponse;
  const server = createServer((_request, response) => {
    reply = response;
    response.write(frame({ content: "One" }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const baseUrl = `http://127.0.0.1:${server.address().port}/v1`;
  const chatModelConfig = new ChatModelClientConfig({ provider: "openai", model: "m", baseUrl });
  const client = new ChatModelClient({ chatModelConfig });
  const runner = await runnerOf(async (query) => (await client.invoke(query)).text);

  // The model writes on only once the caller has seen its last token.
  const next = {
    One: () => reply.write(frame({ content: " two" })),
    " two": () => reply.end(frame({ content: " three" }, "stop")),
  };
  const seen = [];
  for await (const event of runner.stream("Count")) {
    if (event.type === "token") next[event.text]?.();
    if (event.type === "token" || event.type === "result") seen.push(event.text ?? event.result.content);
  }
  expect(seen).toEqual(["One", " two", " three", "One two three"]);
});
