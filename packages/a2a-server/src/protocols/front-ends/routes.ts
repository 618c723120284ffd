import type { Settings } from "@bradk/core";
import { importOptional } from "@bradk/core/runtime";
import type { Connection } from "@bradk/ui-bridge";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { closedByClient, hangUpSignal, sendEventStream } from "../../http/event-stream.js";
import type { ProtocolDeps } from "../deps.js";
import { routeOptions } from "../operator/json-routes.js";

type Serve<Input> = (input: Input, connection: Connection) => AsyncGenerator<object, void, undefined>;

/** Adds the routes that `front-ends` names. The protocols are @bradk/ui-bridge's; the guards and the tasks are ours. */
export async function addFrontEndRoutes(app: FastifyInstance, deps: ProtocolDeps, { frontEnds, history }: Settings) {
  const { agUi, aiSdk, aiSdkResumed } = await importOptional("@bradk/ui-bridge", () => import("@bradk/ui-bridge"));
  const { guards, limits } = deps;
  const options = routeOptions(guards);

  async function stream<Input>(serve: Serve<Input>, input: Input, reply: FastifyReply, lastLine?: string) {
    const { request } = reply;
    const { socket } = request.raw;
    const signal = hangUpSignal(reply.raw);
    const describe = (error: unknown) => {
      const { code, message } = guards.refusalOf(error);
      return { code, message };
    };
    const events = serve(input, {
      tasks: await deps.tasks,
      sender: guards.senderOf(request),
      signal,
      wasClosedByClient: () => closedByClient(socket),
      hasContent: history.content || deps.isDev(),
      hold(bytes) {
        const refusal = guards.heldBytes.hold(reply, bytes);
        if (refusal) throw refusal;
      },
      describe,
    });
    const keepAliveMs = limits.keepAlive * 1000;
    await sendEventStream(reply, events, {
      signal,
      keepAliveMs,
      wrap: (event) => event,
      errorEvent: describe,
      lastLine,
    });
  }

  if (frontEnds.includes("ag-ui")) app.post("/ag-ui", options, ({ body }, reply) => stream(agUi, body, reply));
  if (!frontEnds.includes("ai-sdk")) return;
  const chat = <Input>(serve: Serve<Input>, input: Input, reply: FastifyReply) =>
    stream(serve, input, reply.header("x-vercel-ai-ui-message-stream", "v1"), "[DONE]");
  app.post("/ai-sdk", options, ({ body }, reply) => chat(aiSdk, body, reply));
  app.get("/ai-sdk/:id/stream", options, ({ params }: FastifyRequest<{ Params: { id: string } }>, reply) =>
    chat(aiSdkResumed, params.id, reply),
  );
}
