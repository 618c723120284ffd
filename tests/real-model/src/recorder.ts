import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { z } from "zod";

/** One request to the model server. There is no status if the server never answered. */
export interface Exchange {
  request: string;
  status?: number;
  response: string;
}

/** A tool call, and the result that the model was shown. */
export interface ToolUse {
  name: string;
  args: unknown;
  result: string;
}

/** Passes requests on to the model server unchanged, and keeps them: they show what the tools really returned. */
export async function startRecorder(baseUrl: string) {
  const exchanges: Exchange[] = [];

  async function relay(request: IncomingMessage, response: ServerResponse) {
    const hangUp = new AbortController();
    response.on("close", () => hangUp.abort());
    const exchange: Exchange = { request: await text(request), response: "" };
    exchanges.push(exchange);
    const reply = await fetch(`${baseUrl}/chat/completions`, {
      method: "POST",
      headers: { "content-type": "application/json", authorization: request.headers.authorization ?? "" },
      body: exchange.request,
      signal: hangUp.signal,
    });
    exchange.status = reply.status;
    response.writeHead(reply.status, { "content-type": reply.headers.get("content-type") ?? "application/json" });
    for await (const piece of reply.body?.pipeThrough(new TextDecoderStream()) ?? []) {
      exchange.response += piece;
      response.write(piece);
    }
    response.end();
  }

  const server = createServer((request, response) => relay(request, response).catch(() => response.destroy()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo; // a TCP server that is listening has one
  return {
    baseUrl: `http://127.0.0.1:${port}/v1`,
    /** The exchanges since the last call. */
    take: () => exchanges.splice(0),
    close: () => server.close().closeAllConnections(),
  };
}

const Call = z.object({ id: z.string(), function: z.object({ name: z.string(), arguments: z.string() }) });
const Request = z.object({
  messages: z.array(
    z.object({ content: z.unknown(), tool_call_id: z.string().optional(), tool_calls: z.array(Call).default([]) }),
  ),
});

/** Each tool call whose result went back to the model, once. */
export function toolUses(exchanges: Exchange[]): ToolUse[] {
  const uses = new Map<string, ToolUse>();
  for (const { request } of exchanges) {
    const { messages } = Request.parse(JSON.parse(request));
    for (const { id, function: call } of messages.flatMap(({ tool_calls }) => tool_calls)) {
      const content = messages.find(({ tool_call_id }) => tool_call_id === id)?.content;
      const result = typeof content === "string" ? content : JSON.stringify(content ?? "");
      uses.set(`${call.name} ${id}`, { name: call.name, args: JSON.parse(call.arguments), result });
    }
  }
  return [...uses.values()];
}
