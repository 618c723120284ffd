import type { Bill } from "@bradk/core";
import { rightsOf, type Task, waitingOf, waitingToWire, waitsOf } from "@bradk/core/runtime";
import { isWaiting } from "@bradk/core/spi";
import type { Connection } from "./connection.js";
import { Draft } from "./draft.js";
import type { OpenQuestion, TurnEvent } from "./events.js";
import { type Turn, unless } from "./open-turn.js";
import { questionKey, type TurnRequest } from "./request.js";
import { ToolCalls } from "./tool-calls.js";

const UNREAD = "Your message was not read, since this page was out of date. Send it again if it still applies.";

/** A turn's events, until its task ends or asks. A task that sleeps is followed through its sleep. */
export async function* followTurn(
  connection: Connection,
  { task: first, watcher, onlyLooks, unread }: Turn,
  onDisconnect?: TurnRequest["onDisconnect"],
): AsyncGenerator<TurnEvent, void, undefined> {
  const draft = new Draft();
  const calls = new ToolCalls(connection, first.id);
  try {
    yield { type: "start", task: first, unread };
    if (unread) yield { type: "status", text: UNREAD };
    if (first.state === "working" || first.state === "sleeping") yield* await calls.news(first);
    if (first.state === "sleeping") yield statusOf(first, first.status.text);
    for await (const update of watcher) {
      if (update.type === "token") yield* draft.write(update.text, update.append);
      if (update.type === "status") yield statusOf(update.task, update.text);
      if (update.type === "activity") yield* await calls.after(update.activity);
      if (update.type !== "settled") continue;
      yield* await calls.news(update.task);
      yield* ending(connection, update.task, update.bill, draft);
    }
  } catch (error) {
    yield* draft.settle("");
    yield { type: "error", ...connection.describe(error) };
  } finally {
    watcher.close();
    const policy = onDisconnect ?? (onlyLooks ? "continue" : undefined);
    if (connection.signal.aborted && policy !== "continue")
      await stop(connection, first.id, policy === "cancel").catch(connection.describe);
  }
}

/**
 * Both clients' Stop only closes the connection, so that has to cancel. By default it spares a task that sleeps or
 * waits, which is meant to outlast a page, and one whose connection was lost rather than closed.
 */
async function stop({ tasks, sender, wasClosedByClient }: Connection, id: string, always: boolean): Promise<void> {
  if (!wasClosedByClient()) return;
  const { state } = await tasks.get(sender, id);
  if (always || state === "submitted" || state === "working")
    await tasks.cancel(sender, id).catch(unless("not_cancelable"));
}

function statusOf(task: Task, text: string): TurnEvent {
  const waiting = task.status.text === text && waitingOf(waitsOf(task));
  return { type: "status", text, ...(waiting && { waiting: waitingToWire(waiting) }) };
}

function* ending({ sender }: Connection, task: Task, bill: Bill, draft: Draft): Generator<TurnEvent> {
  const { answer, status, pause } = task;
  const { parts = [] } = answer ?? status;
  yield* draft.settle(answer?.text ?? "");
  for (const [index, part] of parts.entries())
    if (part.kind !== "text") yield { type: "part", id: `${status.messageId}:${index}`, part };
  const question: OpenQuestion | undefined =
    isWaiting(task.state) && pause
      ? {
          ...pause.question,
          text: status.text,
          key: questionKey(task.id, pause.question.id),
          expiresAt: pause.expiresAt,
          canAnswer: rightsOf(sender, task).answer,
        }
      : undefined;
  yield { type: "end", task, bill, question };
}
