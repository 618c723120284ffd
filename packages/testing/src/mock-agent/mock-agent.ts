import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { A2A_METHODS } from "../wire/a2a-methods.js";
import { JSON_TYPE, listenOnLoopback, plainHeaders, sse } from "../wire/http.js";
import { type EventStream, MockTask } from "./mock-task.js";
import type { MockAgentMessage, MockAgentOptions, MockAgentRequest, MockAgentScript } from "./script.js";

/** A running mock of a remote A2A agent. */
export interface MockAgent extends AsyncDisposable {
  /** Its origin. */
  readonly url: string;
  /** Every request so far, intercepted ones included. */
  readonly requests: readonly MockAgentRequest[];
  /** Every message that reached the script. */
  readonly messages: readonly MockAgentMessage[];
  /** Stops listening and drops open connections. Its tasks go on. */
  close(): Promise<void>;
  /** Listens again on the same port, with its tasks unless told to forget them. */
  restart(options?: { forget?: boolean }): Promise<void>;
}

const ERRORS = {
  TASK_NOT_FOUND: { code: -32001, status: 404 },
  TASK_NOT_CANCELABLE: { code: -32002, status: 400 },
  UNSUPPORTED_OPERATION: { code: -32004, status: 400 },
  METHOD_NOT_FOUND: { code: -32601, status: 404 },
};

type WireMessage = Partial<Omit<MockAgentMessage, "parts">> & { messageId: string; parts: { text?: string }[] };

/** Writes one response, in JSON-RPC if the request had an id and else in HTTP+JSON. */
function responder(response: ServerResponse, id: unknown, keepAliveMs?: number) {
  const wrap = (reply: { result: object } | { error: object }) => {
    if (id !== undefined) return JSON.stringify({ jsonrpc: "2.0", id, ...reply });
    return JSON.stringify("result" in reply ? reply.result : reply);
  };
  return {
    result: (result: object) => void response.writeHead(200, JSON_TYPE).end(wrap({ result })),
    refuse(reason: keyof typeof ERRORS) {
      const { code, status } = ERRORS[reason];
      const details = [{ "@type": "type.googleapis.com/google.rpc.ErrorInfo", reason }];
      const error = id === undefined ? { code: status, message: reason, details } : { code, message: reason };
      response.writeHead(id === undefined ? status : 200, JSON_TYPE).end(wrap({ error }));
    },
    stream(first: object): EventStream {
      response.writeHead(200, { "content-type": "text/event-stream" }).write(sse(wrap({ result: first })));
      const timer = keepAliveMs ? setInterval(() => response.write(": keep-alive\n\n"), keepAliveMs) : undefined;
      response.on("close", () => clearInterval(timer));
      return (event) => {
        if (!("close" in event)) return response.write(sse(wrap(event), "error" in event ? "error" : undefined));
        clearInterval(timer);
        // The connection is cut only after the earlier writes have been sent.
        return event.close === "cut" ? response.write(":\n\n", () => response.socket?.end()) : response.end();
      };
    },
  };
}

/**
 * Serves a scripted A2A agent on loopback. It is written from the protocol and shares no code with bradk's server.
 *
 * @example
 * const worker = await startMockAgent(({ text }) => [{ state: "working", text: "Looking…" }, { state: "failed", text }]);
 */
export async function startMockAgent(script: MockAgentScript, options: MockAgentOptions = {}): Promise<MockAgent> {
  const { name = "Mock Agent", version = "1.0", binding = "JSONRPC", streaming = true, path = "/" } = options;
  const legacy = version === "0.3";
  const requests: MockAgentRequest[] = [];
  const messages: MockAgentMessage[] = [];
  const tasks = new Map<unknown, MockTask>();

  const card = () => ({
    name,
    description: "A scripted agent for tests.",
    version: "1.0.0",
    capabilities: { streaming },
    defaultInputModes: ["text/plain"],
    defaultOutputModes: ["text/plain"],
    skills: [],
    ...(legacy
      ? { url: url + path, protocolVersion: "0.3.0", preferredTransport: binding }
      : { supportedInterfaces: [{ url: url + path, protocolBinding: binding, protocolVersion: version }] }),
    ...options.card,
  });

  async function read(incoming: IncomingMessage): Promise<MockAgentRequest & { id?: unknown }> {
    const [at = ""] = (incoming.url ?? "").split("?");
    const body = JSON.parse((await text(incoming)) || "{}");
    const request = { operation: "", path: at, headers: plainHeaders(incoming.headers), params: {} };
    if (at === (options.cardPath ?? "/.well-known/agent-card.json")) return { ...request, operation: "card" };
    if (binding === "JSONRPC") {
      if (at !== path || !body.method) return request;
      const known = Object.entries(A2A_METHODS).find(([, names]) => names[legacy ? "0.3" : "1.0"] === body.method);
      return { ...request, operation: known?.[0] ?? body.method, params: body.params, id: body.id };
    }
    const route = at.startsWith(path) ? at.match(/\/(?:message|tasks\/([^:]+))(?::(\w+))?$/) : null;
    return route ? { ...request, operation: route[2] ?? "get", params: { id: route[1], ...body } } : request;
  }

  function takeMessage({ params, headers, operation }: MockAgentRequest, respond: ReturnType<typeof responder>): void {
    // A malformed message throws, and the caller gets a 400.
    const { parts, messageId, taskId, contextId = randomUUID(), metadata = {} } = params.message as WireMessage;
    const task = taskId ? tasks.get(taskId) : new MockTask(contextId, legacy);
    if (!task || task.ended) return void respond.refuse(task ? "UNSUPPORTED_OPERATION" : "TASK_NOT_FOUND");
    const said = parts.flatMap((part) => part.text ?? []).join("\n");
    const message = { text: said, parts, messageId, taskId, contextId: task.contextId, metadata, headers };
    messages.push(message);
    const reply = script(message);
    const steps = typeof reply === "string" ? [{ artifact: reply }, { state: "completed" as const }] : reply;
    // The task that opens the response must not ask the question that this message answers.
    if (task.state !== "working") task.apply({ state: "working" });
    const [first] = steps;
    const bare = first && "message" in first;
    const opening = bare ? task.tagged("message", task.message(first.message)) : task.tagged("task", task.snapshot());
    if (operation === "send") respond.result(opening);
    else task.streams.add(respond.stream(opening));
    if (!bare) tasks.set(task.id, task);
    void task.play(bare ? [] : steps);
  }

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const { id, ...request } = await read(incoming);
    requests.push(request);
    const instead = options.intercept?.(request);
    if (instead === "hang") return;
    if (instead === "drop") return response.destroy();
    if (instead) return response.writeHead(instead.status, instead.headers).end(instead.body);
    const { operation, params } = request;
    const respond = responder(response, id, options.keepAliveMs);
    if (operation === "card") return respond.result(card());
    if (!Object.hasOwn(A2A_METHODS, operation)) return respond.refuse("METHOD_NOT_FOUND");
    if (!streaming && ["stream", "subscribe"].includes(operation)) return respond.refuse("UNSUPPORTED_OPERATION");
    if (operation === "send" || operation === "stream") return takeMessage(request, respond);
    const task = tasks.get(params.id);
    if (!task) return respond.refuse("TASK_NOT_FOUND");
    if (operation === "get") return respond.result(task.snapshot());
    if (task.ended) return respond.refuse(operation === "cancel" ? "TASK_NOT_CANCELABLE" : "UNSUPPORTED_OPERATION");
    if (operation === "cancel") {
      await task.play([{ state: "canceled" }]);
      return respond.result(task.snapshot());
    }
    return task.streams.add(respond.stream(task.tagged("task", task.snapshot())));
  }

  const { url, close, listen } = await listenOnLoopback(
    (request, response) => serve(request, response).catch((error) => response.writeHead(400).end(String(error))),
    options.port,
  );
  const restart = async ({ forget = false } = {}) => {
    await close();
    if (forget) tasks.clear();
    await listen();
  };
  return { url, requests, messages, close, restart, [Symbol.asyncDispose]: close };
}
