// The model and the MCP server of the `Agent` cases. They run in the benchmark's process, apart from the agent's.
import { startMockMcpServer, startModelServer } from "../../../packages/testing/dist/index.js";
import { KB, MB, randomBytes, randomText } from "./content.js";

const TOOLS = {
  note: ({ seed }) => randomText(seed, 2 * KB),
  report: ({ seed }) => randomText(seed, 20 * KB),
  photo: ({ seed }) => ({
    content: [{ type: "image", mimeType: "image/png", data: randomBytes(seed, 2 * MB).toString("base64") }],
  }),
};

/** The model's answer at a turn. It is right only if the agent sent the model every turn before it. */
export const answerAt = (turn) => `${turn} ${randomText(`answer ${turn}`, 500)}`;

/** The message that has the model call `tool` `count` times, one call after another. */
export const callsOf = (tool, count) => `call ${tool} ${count}`;

function reply({ messages }, seed) {
  const turn = messages.filter(({ role }) => role === "user").length;
  const asked = messages.findLastIndex(({ role }) => role === "user");
  const [, name, count = 0] = /^call (\w+) (\d+)$/.exec(messages[asked].text) ?? [];
  const made = messages.slice(asked).filter(({ role }) => role === "tool").length;
  if (made < Number(count)) return { toolCalls: [{ name, args: { seed } }] };
  return answerAt(turn);
}

export async function startDoubles() {
  let requests = 0;
  const model = await startModelServer((request) => reply(request, `result ${++requests}`), { keepRequests: false });
  const inputSchema = { type: "object", properties: { seed: { type: "string" } }, required: ["seed"] };
  const tools = await startMockMcpServer(
    Object.fromEntries(Object.entries(TOOLS).map(([name, run]) => [name, { run, inputSchema }])),
  );
  return {
    env: { ...model.env, TOOLS_URL: tools.url },
    toolCalls: () => tools.calls.length,
    [Symbol.asyncDispose]: () => Promise.all([model.close(), tools.close()]),
  };
}
