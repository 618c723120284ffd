// The scripted model, as a process of its own.
import { startModelServer } from "../../packages/testing/dist/index.js";
import { answerFor, readQuery, TOOL, TOOL_ARGS } from "./task.js";

let waiting = [];

function company(count) {
  return new Promise((release) => {
    if (waiting.push(release) < count) return;
    for (const each of waiting) each();
    waiting = [];
  });
}

async function script({ messages, tools }) {
  if (!tools.some(({ name }) => name === TOOL.name)) throw new Error("The agent did not offer its tool.");
  const last = messages.at(-1);
  if (last.role !== "tool") return { toolCalls: [{ name: TOOL.name, args: TOOL_ARGS }] };
  const task = readQuery(messages.find(({ role }) => role === "user").text);
  if (task.together > 1) await company(task.together);
  return { text: answerFor(task, last.text.match(/\d+/g) ?? []), tokenDelayMs: task.paceMs };
}

await startModelServer(script, { port: Number(process.env.PORT), keepRequests: false });
