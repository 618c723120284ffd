// The routes under /bradk that are about tasks and memory. docs/protocols.md specifies them.
import { randomUUID } from "node:crypto";
import { BradkError } from "@bradk/core";
import { approvalsOf, bytesToView, plainName, shownState } from "@bradk/core/runtime";
import { FINAL_STATES, isWaiting, OPEN_STATES, type Position } from "@bradk/core/spi";
import type { FastifyInstance, FastifyReply } from "fastify";
import { z } from "zod";
import { hangUpSignal } from "../../http/event-stream.js";
import type { ProtocolDeps } from "../deps.js";
import { pageTokenOf, readPageToken } from "../page-token.js";
import { parseInput, routeOptions } from "./json-routes.js";
import { detailOf, inboxItemOf, summaryOf } from "./task-json.js";

const STATES = [...OPEN_STATES, ...FINAL_STATES];
/** How long an answer's reply waits to hear whether the run has taken it, when only the run can tell. */
const TAKEN_WITHIN_MS = 2000;

/** A filter that is left empty, as in `?state=&caller=`, is none. */
const optional = <Schema extends z.ZodType>(schema: Schema) =>
  z.preprocess((value) => (value === "" ? undefined : value), schema.optional());

const pageQuery = z.object({ limit: optional(z.coerce.number().int().min(1).max(100)), next: optional(z.string()) });
const tasksQuery = pageQuery.extend({
  state: optional(z.enum(STATES)),
  caller: optional(plainName),
  context_id: optional(plainName),
});
const answerBody = z.object({
  question_id: z.string().min(1),
  resume: z.unknown().refine((value) => value !== undefined, "is missing"),
});

type OfTask = { Params: { id: string; name: string } };

function pageOf({ limit = 50, next }: z.output<typeof pageQuery>) {
  return { limit, after: next === undefined ? undefined : readPageToken(next, "next") };
}

const nextOf = (position: Position | undefined) => position && pageTokenOf(position);

/** Adds the inbox, tasks and their timelines, answers, events, retries and the erasing of memory. */
export function addTaskRoutes(app: FastifyInstance, { guards, tasks }: ProtocolDeps): void {
  const options = routeOptions(guards);
  const hold = (reply: FastifyReply, bytes: number) => {
    const refusal = guards.heldBytes.hold(reply, bytes);
    if (refusal) throw refusal;
  };

  app.get("/bradk/me", options, async (request) => {
    const { name = null, roles = [] } = guards.senderOf(request).caller ?? {};
    return { name, roles };
  });

  app.get("/bradk/inbox", options, async (request, reply) => {
    const service = await tasks;
    const page = await service.inbox(guards.senderOf(request), pageOf(parseInput(pageQuery, request.query)));
    const shown = await service.page(page.tasks, 0, (bytes) => hold(reply, bytes));
    return { items: shown.map(inboxItemOf), next: nextOf(shown.length < page.tasks.length ? shown.at(-1) : page.next) };
  });

  app.get("/bradk/tasks", options, async (request) => {
    const { state, caller, context_id: contextId, ...page } = parseInput(tasksQuery, request.query);
    const states = state && STATES.filter((each) => each === state || shownState(each) === state);
    const found = await (await tasks).search(guards.senderOf(request), { ...pageOf(page), states, caller, contextId });
    return { items: found.tasks.map(summaryOf), next: nextOf(found.next) };
  });

  app.get<OfTask>("/bradk/tasks/:id", options, async (request, reply) => {
    const [service, sender] = [await tasks, guards.senderOf(request)];
    const found = await service.get(sender, request.params.id);
    const task = { ...found, messages: [found.messages[0]] } satisfies typeof found;
    hold(reply, bytesToView(task));
    return detailOf(await service.view(task), sender);
  });

  app.get<OfTask>("/bradk/tasks/:id/timeline", options, async (request) => {
    const { entry } = parseInput(z.object({ entry: optional(z.string()) }), request.query);
    return (await tasks).timeline(guards.senderOf(request), request.params.id, { entry });
  });

  app.post<OfTask>("/bradk/tasks/:id/retry", options, async (request) => ({
    task_id: (await (await tasks).retry(guards.senderOf(request), request.params.id)).id,
  }));

  app.post<OfTask>("/bradk/tasks/:id/answer", options, async (request, reply) => {
    const { question_id: id, resume } = parseInput(answerBody, request.body);
    const parts = [{ kind: "data", data: { resume } } as const];
    const message = { messageId: randomUUID(), parts, metadata: { interrupt: { id } } };
    const submission = {
      sender: guards.senderOf(request),
      taskId: request.params.id,
      message,
      liveTokens: false,
      strict: true,
    };
    const { task, watcher } = await (await tasks).submit(submission, {}, hangUpSignal(reply.raw));
    // A rule that JSON Schema cannot state is checked by the run, and a worker has rules of its own.
    const { question, waits } = task.pause ?? {};
    const mayComeBack = question?.schema || waits || task.approvals.at(-1)?.proposedArguments;
    const timer = setTimeout(() => watcher.close(), mayComeBack ? TAKEN_WITHIN_MS : 0);
    const last = (await watcher.settled().finally(() => clearTimeout(timer))) ?? task;
    const open = isWaiting(last.state) && last.pause?.question.id === id;
    if (open) throw new BradkError("invalid_input", last.status.text);
    // Another answer may have reached the worker first.
    const ours = waits && task.approvals.find(({ questionId }) => questionId === id);
    const counted =
      ours &&
      approvalsOf(await (await tasks).get(submission.sender, task.id)).find(({ questionId }) => questionId === id);
    if (ours && counted && (counted.by !== ours.by || counted.verdict !== ours.verdict))
      throw new BradkError(
        "not_waiting",
        `That question was already answered by ${counted.by ?? "someone"}, at the agent that asked it.`,
      );
    return { task_id: task.id, state: shownState(last.state) };
  });

  app.post<OfTask>("/bradk/tasks/:id/events/:name", options, async (request) => {
    const { id, name } = request.params;
    const key = request.headers["idempotency-key"]?.toString();
    await (await tasks).sendEvent(guards.senderOf(request), id, { name, data: request.body, key });
    return { task_id: id, event: name };
  });

  app.delete("/bradk/memory", options, async (request) => {
    const sender = guards.senderOf(request);
    const { caller: name } = parseInput(z.object({ caller: plainName.optional() }), request.query);
    const whose = name === undefined || name === sender.caller?.name ? [sender] : guards.roles.namesakes(name);
    return { erased: await (await tasks).eraseMemory(sender, whose) };
  });
}
