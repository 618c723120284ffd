import type { A2AUpdate } from "@bradk/a2a-client";
import { BradkError, type Part } from "@bradk/core";
import { type Activity, activityOf } from "../activity.js";
import type { Conversation } from "../conversation.js";

/** What one turn did. */
export type Observation = Awaited<ReturnType<typeof observeTurn>>;

/** Sends one message and watches its task until it ends or asks. If `signal` aborts, the task is cancelled. */
export async function observeTurn(conversation: Conversation, message: Part[], signal: AbortSignal) {
  const started = performance.now();
  const billBefore = conversation.isWaiting ? conversation.bill : undefined;
  const activities = new Map<string, Activity>();
  let answer: Part[] = [];
  const observe = ({ inspection }: Pick<A2AUpdate, "inspection">) => {
    // A call that was missed could make a check pass.
    if (inspection?.incomplete) {
      throw new BradkError("remote_error", "The agent stopped reporting before the task had ended.");
    }
    answer = inspection?.artifacts?.flatMap(({ parts }) => parts) ?? answer;
    const activity = activityOf({ inspection });
    if (activity) activities.set(activity.id, { ...activities.get(activity.id), ...activity });
  };
  const outcome = await conversation.send(message, observe, signal);
  signal.throwIfAborted();
  observe(outcome);

  const { taskId, state, text = "", parts = [], bill } = outcome;
  const seen = [...activities.values()];
  // A tool that stopped to ask has not run yet. An agent that asks has been called.
  const tools = seen.filter(({ type, paused }) => type === "tool" && !paused);
  const isBilled = bill && bill !== billBefore;
  const agents = seen.filter(({ type }) => type === "agent");
  return {
    taskId,
    state,
    /** The answer; for a task that did not complete, the question or the reason. */
    text,
    data: (state === "completed" ? parts : answer).flatMap((each) => (each.kind === "data" ? [each.data] : [])),
    /** Undefined when the agent does not show what it does. One that does has shown a node at least. */
    calls: seen.length > 0 ? { tools, agents } : undefined,
    /** Undefined when the agent reports no usage. */
    tokens: isBilled ? bill.total.totalTokens - (billBefore?.total.totalTokens ?? 0) : undefined,
    /** The agents of the team whose tokens are missing from `tokens`. */
    unreported: Object.entries(bill?.byAgent ?? {}).flatMap(([name, usage]) => (usage ? [] : [name])),
    /** Undefined when nothing that it used has a price. */
    cost: isBilled && bill.cost !== undefined ? bill.cost - (billBefore?.cost ?? 0) : undefined,
    isCostPartial: bill?.unpriced !== undefined,
    /** The models that have answered in this task, where the agent reports them. */
    models: Object.entries(bill?.byModel ?? {}).flatMap(([name, usage]) => (usage.totalTokens > 0 ? [name] : [])),
    seconds: (performance.now() - started) / 1000,
  };
}
