import { randomUUID } from "node:crypto";
import { BradkError } from "@bradk/core";
import { billOf, importOptional, type Sender, type Task, type TaskService } from "@bradk/core/runtime";
import { type AgentEndpoint, isFinal, isWaiting } from "@bradk/core/spi";
import type { FastifyInstance } from "fastify";
import { takeOver } from "../../http/event-stream.js";
import { rpcError } from "../../http/refusal.js";
import { traceIn } from "../../http/request-guards.js";
import type { ProtocolDeps } from "../deps.js";
import { statusMetadata, taskMetadata } from "../task-metadata.js";

/** Adds the route of the MCP port to `app`. The protocol is @bradk/mcp-bridge's; the guards and the tasks are ours. */
export async function addMcpRoutes(app: FastifyInstance, { guards, card, limits, tasks, logger }: ProtocolDeps) {
  const { handleMcpRequest } = await importOptional("@bradk/mcp-bridge", () => import("@bradk/mcp-bridge"));
  app.route({
    method: ["POST", "GET", "DELETE"],
    url: "/mcp",
    onRequest: guards.identify,
    errorHandler: guards.errorHandler(rpcError),
    handler: async (request, reply) => {
      const methods = taskMethods(await tasks, guards.senderOf(request));
      const endpoint = { card: card.serialized("both").card, logger, keepAliveMs: limits.keepAlive * 1000, ...methods };
      const response = takeOver(reply);
      await handleMcpRequest(endpoint, request.raw, response, request.body).catch((error) => {
        logger.error({ err: error }, "An MCP request failed.");
        response.destroy();
      });
    },
  });
}

function taskMethods(tasks: TaskService, sender: Sender): Omit<AgentEndpoint, "card" | "logger" | "keepAliveMs"> {
  const report = (task: Task, text = task.answer?.text ?? task.status.text, bill = billOf(task)) => ({
    taskId: task.id,
    contextId: task.contextId,
    state: task.state === "submitted" || task.state === "sleeping" ? ("working" as const) : task.state,
    text,
    parts: task.answer?.parts ?? task.status.parts,
    metadata: { ...taskMetadata(task, bill), ...statusMetadata(task) },
  });
  return {
    async *send({ contextId, taskId, messageId, parts, metadata }, signal) {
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
        if (!isFinal(task.state) && !isWaiting(task.state)) yield report(task, "");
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
    peek: async (taskId) => report(await tasks.peek(sender, taskId)),
    timeline: (taskId, content) => tasks.timeline(sender, taskId, { content, isForAgent: true }),
    sendEvent: (taskId, event) => tasks.sendEvent(sender, taskId, event),
    find: (messageId) => tasks.find(sender, messageId),
    cancelMessage: async (messageId) => {
      const taskId = await tasks.find(sender, messageId);
      if (!taskId) return;
      await tasks.cancel(sender, taskId).catch((error) => {
        if (!BradkError.is(error, "not_cancelable") && !BradkError.is(error, "not_found")) throw error;
      });
    },
  };
}
