import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { redirectPorts } from "../src/ports.js";

async function answering(text: string, port: number): Promise<number> {
  const server = createServer((_request, response) => response.end(text));
  await once(server.listen(port, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}

test("a program neither needs a fixed port to be free, nor reaches what listens there", async () => {
  const fixed = await answering("a stranger", 0);
  const get = async () => (await fetch(`http://localhost:${fixed}`)).text();
  const routes = new Map();
  onTestFinished(redirectPorts({ routes }));

  const port = await answering("the program", fixed);
  await expect(get()).rejects.toMatchObject({ cause: { message: expect.stringContaining("has no server") } });
  routes.set(fixed, port);
  expect(await get()).toBe("the program");
});
