import { LegacyJsonRpcTransportHandler } from "@a2a-js/sdk/compat/v0_3/server";
import { JsonRpcTransportHandler, ServerCallContext } from "@a2a-js/sdk/server";
import { BradkError } from "@bradk/core";
import type { ProtocolDeps } from "../deps.js";
import type { A2ACall } from "./call.js";
import { paramSchemas, parseParams } from "./params.js";
import { RequestHandler } from "./request-handler.js";

/** What a method gives, or one event of its stream. */
export type Answer = { result?: unknown };

/** Checks a method's params and runs it. A refusal is thrown; a stream may throw it on its first step. */
export type Dispatch = (
  call: A2ACall,
  method: string,
  params: unknown,
) => Promise<Answer | AsyncGenerator<Answer, void, undefined>>;

const EXTENDED_CARD = ["GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"];
const STREAMING = ["SendStreamingMessage", "SubscribeToTask", "message/stream", "tasks/resubscribe"];

/** Every binding comes through here, so that they cannot differ in what they check or answer. */
export function dispatcher({ card, limits, tasks, webhookGuard }: ProtocolDeps): Dispatch {
  const schemas = paramSchemas(limits);
  return async (call, method, params) => {
    // The SDK's codec would drop the card's empty lists and texts, which the spec requires.
    if (EXTENDED_CARD.includes(method)) return { result: card.extended(call.version === "1.0" ? "1.0" : "both") };
    const schema = schemas.get(method);
    if (!schema) throw new BradkError("unknown_method", `There is no method ${JSON.stringify(method)}.`);
    if (STREAMING.includes(method) && !card.source.capabilities.streaming)
      throw new BradkError("unsupported", "This agent's card turns streaming off. Send the message instead.");
    const request = { jsonrpc: "2.0", id: null, method, params: parseParams(schema, params ?? {}) };
    const { handler, thrown } = keepingErrors(new RequestHandler(await tasks, call, { card, webhookGuard }));
    const transport =
      call.version === "1.0" ? new JsonRpcTransportHandler(handler) : new LegacyJsonRpcTransportHandler(handler);
    const response = await transport.handle(request, new ServerCallContext({ requestedVersion: call.version }));
    if (Symbol.asyncIterator in response) return response;
    if (thrown.length > 0) throw thrown[0];
    if ("error" in response) throw new Error(`The A2A SDK failed on ${method}: ${JSON.stringify(response.error)}`);
    return response;
  };
}

/** The SDK answers a thrown error with its text and no more, so the error itself is kept for us to answer. */
function keepingErrors(target: RequestHandler): { handler: RequestHandler; thrown: unknown[] } {
  const thrown: unknown[] = [];
  const handler = new Proxy(target, {
    get:
      (_target, name) =>
      (...args: unknown[]) => {
        const result = Reflect.apply(Reflect.get(target, name), target, args);
        if (result instanceof Promise) result.catch((error) => thrown.push(error));
        return result;
      },
  });
  return { handler, thrown };
}
