// A stdio server that misbehaves on request. It uses no SDK, so that it starts at once.
import { createInterface } from "node:readline";

const tools = {
  about: () => JSON.stringify({ pid: process.pid, cwd: process.cwd(), env: process.env, args: process.argv.slice(2) }),
  die: () => process.exit(1),
  freeze: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60_000),
};
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "Child", version: "1" },
  }),
  "tools/list": () => ({ tools: [...Object.keys(tools).map((name) => ({ name })), { nameless: true }] }),
  "tools/call": ({ name }) => ({ content: [{ type: "text", text: tools[name]() }] }),
};

console.error(`starting with key ${process.env.KEY}`);
console.log("a banner that is not JSON");
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: methods[method]?.(params) ?? {} }));
}
