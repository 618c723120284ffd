// The caller. It uses plain HTTP, so that it takes little of the machine from the server being measured.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { Agent, request } from "node:http";
import { text } from "node:stream/consumers";
import { checkAnswer, queryFor } from "./task.js";

const SILENCE_LIMIT_MS = 180_000;
const VERSIONS = {
  "1.0": {
    methods: { stream: "SendStreamingMessage", send: "SendMessage" },
    message: (text) => ({ role: "ROLE_USER", parts: [{ text }] }),
  },
  0.3: {
    methods: { stream: "message/stream", send: "message/send" },
    message: (text) => ({ kind: "message", role: "user", parts: [{ kind: "text", text }] }),
  },
};

const textOf = (artifact) => artifact.parts.map((part) => part.text ?? "").join("");

/** Applies one event, or a whole task, of either version to what the caller has seen. */
function apply(seen, json) {
  const { result, error } = JSON.parse(json);
  if (!result) throw new Error(`The server answered ${JSON.stringify(error ?? json)}.`);
  const { status, artifact, artifacts, append } = result.task ?? result.statusUpdate ?? result.artifactUpdate ?? result;
  if (status) seen.state = status.state;
  if (artifacts?.length) seen.text = textOf(artifacts.at(-1));
  if (artifact) seen.text = (append ? seen.text : "") + textOf(artifact);
  if (seen.text) seen.firstTokenAt ??= performance.now();
}

async function runTask({ url, version }, task, agent) {
  const { methods, message } = VERSIONS[version];
  const params = { message: { messageId: randomUUID(), ...message(queryFor(task)) } };
  const headers = { "content-type": "application/json", "a2a-version": version };
  const began = performance.now();
  const call = request(url, { method: "POST", headers, agent, timeout: SILENCE_LIMIT_MS });
  call.on("timeout", () => call.destroy(new Error(`Task ${task.id} timed out.`)));
  call.end(JSON.stringify({ jsonrpc: "2.0", id: task.id, method: methods[task.method], params }));
  const [response] = await once(call, "response");

  if (response.statusCode !== 200) throw new Error(`${url} answered ${response.statusCode}: ${await text(response)}`);

  const seen = { state: "unknown", text: "" };
  let rest = "";
  for await (const chunk of response.setEncoding("utf8")) {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) apply(seen, line.slice(5));
  }
  if (rest) apply(seen, rest);
  checkAnswer(task, seen);
  return { firstTokenMs: seen.firstTokenAt - began, totalMs: performance.now() - began };
}

let lastId = 0;

/** Runs `count` tasks, `concurrency` at a time, and returns their timings. The first wrong answer rejects. */
export async function runTasks(endpoint, { count, concurrency, ...shape }) {
  const agent = new Agent({ keepAlive: true });
  const timings = [];
  let left = count;
  const caller = async () => {
    while (left-- > 0) timings.push(await runTask(endpoint, { ...shape, id: ++lastId }, agent));
  };
  try {
    await Promise.all(Array.from({ length: concurrency }, caller));
    return timings;
  } finally {
    left = 0;
    agent.destroy();
  }
}
