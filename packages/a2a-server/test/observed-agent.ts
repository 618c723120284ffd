// Serves one task, and prints its log and the modules that were loaded. With HIDE, that package is not installed.
// With TERMINAL, its output passes for a terminal.
import { register } from "node:module";

const hooks = `
  import { writeSync } from "node:fs";
  export async function resolve(specifier, context, next) {
    const resolved = await next(specifier === process.env.HIDE ? specifier + "-" : specifier, context).catch((error) => {
      throw new Error(error.message.replace(specifier + "-", specifier));
    });
    if (/telemetry/.test(specifier)) writeSync(2, "imported " + specifier + "\\n");
    return resolved;
  }`;
register(`data:text/javascript,${encodeURIComponent(hooks)}`);

process.stdout.isTTY = Boolean(process.env.TERMINAL);

const { createRequire } = await import("node:module");
const { MessagesAnnotation, START, StateGraph } = await import("@langchain/langgraph");
const { AgentApplication } = await import("../src/index.js");

const graph = new StateGraph(MessagesAnnotation)
  .addNode("work", () => ({ messages: [{ role: "assistant", content: "done" }] }))
  .addEdge(START, "work");
const card = { name: "Observed", description: "Answers once." };
await new AgentApplication({ graph, card, directory: process.argv[2] }).run({ port: 0 }).then(async ({ url }) => {
  const params = { message: { messageId: "1", role: "user", parts: [{ kind: "text", text: "hi" }] } };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "message/send", params });
  await fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body });
  await fetch(`${url}/metrics`);
});
for (const path of Object.keys(createRequire(import.meta.url).cache)) {
  const name = /node_modules[\\/](@opentelemetry[\\/][\w-]+)/.exec(path)?.[1];
  if (name) console.error(`required ${name}`);
}
process.kill(process.pid, "SIGTERM");
