import { randomUUID } from "node:crypto";
import { BradkError } from "@bradk/core";
import { importOptional } from "@bradk/core/runtime";
import { type AgentEndpoint, isRunnable } from "@bradk/core/spi";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { idText } from "./a2a/params.js";
import { checkInputModes } from "./card/input-modes.js";
import { takeOver } from "./http/event-stream.js";
import { traceIn } from "./http/front-door.js";
import { refuse, rpcError } from "./http/refusal.js";
import type { ServedAgent, Site } from "./served-agent.js";
import type { Sender } from "./tasks/admission.js";
import { statusMetadata, taskMetadata } from "./tasks/report.js";
import { billOf, type Task } from "./tasks/task.js";

/** Adds the routes of the MCP port to `app`. The protocol is @bradk/mcp-bridge's; the guards and the tasks are ours. */
export async function addMcpRoutes(app: FastifyInstance, site: Site): Promise<void> {
  const { handleMcpRequest } = await importOptional("@bradk/mcp-bridge", () => import("@bradk/mcp-bridge"));
  site.door.guard(app);
  app.options("*", (_request, reply) => reply.code(204).send());
  app.route({
    method: ["POST", "GET", "DELETE"],
    url: "/mcp",
    onRequest: site.door.identify,
    bodyLimit: site.config.settings.limits.maxBodyBytes,
    errorHandler: (error, _request, reply) => {
      const refusal = site.door.refusalOf(error);
      return refuse(reply, refusal).send(rpcError(refusal));
    },
    handler: async (request, reply) => {
      const endpoint = endpointOf(site, await site.agent, site.door.senderOf(request));
      const response = takeOver(reply);
      await handleMcpRequest(endpoint, request.raw, response, request.body).catch((error) => {
        site.config.logger.error({ err: error }, "An MCP request failed.");
        response.destroy();
      });
    },
  });
}

const ids = z.object({ messageId: idText.optional(), contextId: idText.optional(), taskId: idText.optional() });

function endpointOf({ config, card }: Site, { tasks }: ServedAgent, sender: Sender): AgentEndpoint {
  const report = (task: Task, text = task.answer?.text ?? task.status.text, bill = billOf(task)) => ({
    taskId: task.id,
    contextId: task.contextId,
    state: task.state === "submitted" ? ("working" as const) : task.state,
    text,
    parts: task.answer?.parts ?? task.status.parts,
    metadata: { ...taskMetadata(task, bill), ...statusMetadata(task) },
  });
  return {
    card: card.for("both"),
    logger: config.logger,
    keepAliveMs: config.settings.limits.keepAlive * 1000,
    async *send({ contextId, taskId, messageId, parts, metadata }, signal) {
      if (!ids.safeParse({ messageId, contextId, taskId }).success) {
        throw new BradkError("invalid_input", "An id has at most 256 characters, and no control character.");
      }
      const { maxParts } = config.settings.limits;
      if (parts.length > maxParts) {
        throw new BradkError("invalid_input", `The message has more than ${maxParts} parts (limits.max-parts).`);
      }
      checkInputModes(card.inputModes, parts);
      const { task, watcher } = await tasks.submit(
        {
          sender: { ...sender, trace: traceIn(metadata ?? {}) ?? sender.trace },
          message: { messageId: messageId || randomUUID(), parts, metadata },
          contextId: contextId || undefined,
          taskId: taskId || undefined,
          liveTokens: false,
        },
        { status: true, usage: true },
        signal,
      );
      try {
        if (isRunnable(task.state)) yield report(task, "");
        for await (const update of watcher) {
          if (update.type === "status") yield report(update.task, update.text, update.bill);
          if (update.type === "usage") yield report(update.task, "", update.bill);
          if (update.type === "settled") yield report(update.task);
        }
      } finally {
        watcher.close();
      }
    },
    // One that has just ended still has a bill to report.
    cancel: async (taskId) => {
      const ended = (error: unknown) =>
        BradkError.is(error, "not_cancelable") ? tasks.get(sender, taskId) : Promise.reject(error);
      return taskMetadata(await tasks.cancel(sender, taskId).catch(ended));
    },
    find: (messageId) => tasks.find(sender, messageId),
    cancelMessage: (messageId) => tasks.cancelMessage(sender, messageId),
  };
}
