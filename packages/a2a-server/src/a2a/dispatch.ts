import { SendMessageRequest, SubscribeToTaskRequest } from "@a2a-js/sdk";
import { LegacyJsonRpcTransportHandler } from "@a2a-js/sdk/compat/v0_3/server";
import { JsonRpcTransportHandler, ServerCallContext } from "@a2a-js/sdk/server";
import { BradkError } from "@bradk/core";
import type { Site } from "../served-agent.js";
import { paramSchemas, parseParams } from "./params.js";
import { type Call, RequestHandler } from "./request-handler.js";
import { streamTaskJson } from "./task-stream.js";

/** A JSON-RPC response. */
interface Envelope {
  result?: unknown;
}

/** A stream's events, each as the JSON text of its result. */
type Results = AsyncGenerator<string, void, undefined>;

/** Checks a method's params and runs it. A refusal is thrown; a stream may throw it on its first step. */
export type Dispatch = (
  call: Call,
  request: { id: string | number | null; method: string; params: unknown },
) => Promise<Envelope | Results>;

const EXTENDED_CARD = ["GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"];
const STREAMING = ["SendStreamingMessage", "SubscribeToTask", "message/stream", "tasks/resubscribe"];

/** Every binding comes through here, so that they cannot differ in what they check or answer. */
export function dispatcher(site: Site): Dispatch {
  const schemas = paramSchemas(site.config.settings.limits);
  return async (call, { id, method, params }) => {
    // The SDK's codec would drop the card's empty lists and texts, which the spec requires.
    if (EXTENDED_CARD.includes(method))
      return { jsonrpc: "2.0", id, result: site.card.extended(call.version === "1.0" ? "1.0" : "both") };
    const schema = schemas.get(method);
    if (!schema) throw new BradkError("unknown_method", `There is no method ${JSON.stringify(method)}.`);
    if (STREAMING.includes(method) && !site.card.streams)
      throw new BradkError("unsupported", "This agent's card turns streaming off. Send the message instead.");
    const checked = parseParams(schema, params ?? {});
    const own = new RequestHandler(await site.agent, call);
    // These two carry the tokens, so they go without the SDK's transport and the objects that it makes for each event.
    if (method === "SendStreamingMessage")
      return streamTaskJson(await own.openSend(SendMessageRequest.fromJSON(checked)));
    if (method === "SubscribeToTask")
      return streamTaskJson(await own.openSubscription(SubscribeToTaskRequest.fromJSON(checked)));
    const { handler, thrown } = spiedOn(own);
    const transport =
      call.version === "1.0" ? new JsonRpcTransportHandler(handler) : new LegacyJsonRpcTransportHandler(handler);
    const response = await transport.handle(
      { jsonrpc: "2.0", id, method, params: checked },
      new ServerCallContext({ requestedVersion: call.version }),
    );
    if (Symbol.asyncIterator in response) return legacyResults(response);
    if (thrown.length > 0) throw thrown[0];
    if ("error" in response) throw new Error(`The A2A SDK failed on ${method}: ${JSON.stringify(response.error)}`);
    return response;
  };
}

/** The SDK leaves `final` false on a 0.3 status that waits for a reply, though the stream ends there. */
async function* legacyResults(events: AsyncGenerator<object, void, undefined>): Results {
  for await (const event of events) {
    const result = Reflect.get(event, "result");
    if (result.kind === "status-update" && result.status.state.endsWith("-required")) result.final = true;
    yield JSON.stringify(result);
  }
}

/** The SDK answers a thrown error with its text and no more, so the error itself is kept for us to answer. */
function spiedOn(target: RequestHandler): { handler: RequestHandler; thrown: unknown[] } {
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
