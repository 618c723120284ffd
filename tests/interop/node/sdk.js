// The official A2A SDK for JavaScript: its request handler on both bindings, and its client.
import { randomUUID } from "node:crypto";
import { AgentCard, SendMessageRequest, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { jsonRpcHandler, restHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import { ORIGIN, reversed, serve } from "./serve.js";

const cardFor = (protocolBinding, path) => ({
  name: "theirs",
  capabilities: { streaming: true },
  supportedInterfaces: [{ url: ORIGIN + path, protocolBinding, protocolVersion: "1.0" }],
});

async function execute({ taskId, contextId, task, userMessage }, bus) {
  const ids = { taskId, contextId };
  const status = (state, ...parts) => {
    const message = parts.length > 0 ? { ...ids, messageId: randomUUID(), role: "ROLE_AGENT", parts } : undefined;
    const event = { ...ids, status: { state: `TASK_STATE_${state}`, message } };
    bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON(event)));
  };
  const artifact = (part, append = false) => {
    const event = { ...ids, append, artifact: { artifactId: "answer", parts: [part] } };
    bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(event)));
  };
  const text = userMessage.parts[0].content.value;
  const picture = userMessage.parts.find(({ content }) => content.$case === "raw");
  bus.publish(
    AgentEvent.task(task ?? Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } })),
  );
  if (task) {
    status("WORKING", { text: `Hello, ${text}` });
    status("COMPLETED");
  } else if (text === "greet") {
    status("INPUT_REQUIRED", { data: { question: "Who are you?" } });
  } else if (picture) {
    artifact({ raw: reversed(picture.content.value), mediaType: picture.mediaType, filename: "plot.png" });
    status("COMPLETED", { text: "Here it is." });
  } else {
    artifact({ text: "It is " });
    artifact({ text: "7." }, true);
    status("COMPLETED");
  }
  bus.finished();
}

function addWorker(app) {
  const userBuilder = UserBuilder.noAuthentication;
  const mount = (prefix, card, path, handler, served = card) => {
    const requestHandler = new DefaultRequestHandler(AgentCard.fromJSON(card), new InMemoryTaskStore(), { execute });
    app.get(`${prefix}/.well-known/agent-card.json`, (_request, response) => response.json(served));
    app.use(prefix + path, handler({ requestHandler, userBuilder }));
  };
  const card = cardFor("JSONRPC", "/a2a");
  mount("", card, "/a2a", jsonRpcHandler);
  // These cards know nothing of their prefixes, and the last two name a version that is not served.
  const rest = cardFor("HTTP+JSON", "/rest");
  const old = { name: "theirs", capabilities: card.capabilities, protocolVersion: "0.3.0" };
  mount("/agents/rest", rest, "/rest", restHandler);
  mount("/agents/old-card", card, "/rpc", jsonRpcHandler, { ...old, url: "/rpc" });
  mount("/agents/old-rest", rest, "/rest", restHandler, { ...old, url: "/rest", preferredTransport: "HTTP+JSON" });
}

/** Keeps only the last text of each stream. */
async function call({ url, texts }) {
  const client = await new ClientFactory().createFromUrl(url);
  const replies = [];
  let ids = {};
  for (const text of texts) {
    const message = { ...ids, messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }] };
    let last;
    for await (const { payload } of client.sendMessageStream(SendMessageRequest.fromJSON({ message }))) {
      const { artifact, status, taskId, contextId } = payload.value;
      last = (artifact ?? status.message)?.parts[0].content.value ?? last;
      ids = { taskId, contextId };
    }
    replies.push([last]);
  }
  return replies;
}

await serve(addWorker, call);
