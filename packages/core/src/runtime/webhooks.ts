// A task's webhooks, and what each is still to be told. All of it is on the task, and so is written with its state.
import { BradkError } from "../errors.js";
import { backoffMs } from "../net/backoff.js";
import type { Task, Webhook, WebhookConfig } from "../run/task.js";
import { isRunnable, isWaiting } from "../store/store.js";

const MAX_WEBHOOKS = 10;
const MAX_PENDING = 20;
const MAX_TRIES = 10;

/** Adds a webhook, or replaces the one with its id. If the task has already ended or waits, it is told so. */
export function withWebhook(task: Task, config: WebhookConfig): Task {
  const webhooks = task.webhooks ?? [];
  const old = webhooks.find(({ id }) => id === config.id);
  if (!old && webhooks.length >= MAX_WEBHOOKS)
    throw new BradkError("invalid_input", `A task has at most ${MAX_WEBHOOKS} webhooks. Delete one first.`);
  const fresh = { noted: isRunnable(task.state) ? task.state : undefined, pending: [], tries: 0, nextTryAt: 0 };
  const { noted, pending, tries, nextTryAt } = !old ? fresh : isCorrection(task, old, config) ? afresh(task, old) : old;
  const webhook = { ...config, noted, pending, tries, nextTryAt };
  return { ...task, webhooks: old ? webhooks.map((each) => (each === old ? webhook : each)) : [...webhooks, webhook] };
}

/** New credentials that come with a reply are no correction: some callers make them for every message. */
function isCorrection({ state }: Task, old: WebhookConfig, config: WebhookConfig): boolean {
  const keyOf = ({ token, authentication }: WebhookConfig) =>
    JSON.stringify([token, authentication?.scheme, authentication?.credentials]);
  return old.url !== config.url || (!isRunnable(state) && keyOf(old) !== keyOf(config));
}

/** What is pending is tried at once. With nothing pending, the notice of how the task stands may have been given up. */
function afresh({ state }: Task, old: Webhook): Webhook {
  const noted = isRunnable(state) || old.pending.length > 0 ? old.noted : undefined;
  return { ...old, noted, tries: 0, nextTryAt: Date.now() };
}

/** The task with a notice of its state for each webhook that has had none. */
export function withNotices(task: Task): Task {
  const { webhooks, state, status, updatedAt } = task;
  if (!webhooks) return task;
  const notice = { state, status, updatedAt, pause: isWaiting(state) || state === "sleeping" ? task.pause : undefined };
  const note = (webhook: Webhook): Webhook => ({
    ...webhook,
    noted: state,
    pending: [...webhook.pending.slice(0, 1), ...[...webhook.pending.slice(1), notice].slice(1 - MAX_PENDING)],
    nextTryAt: webhook.pending.length > 0 ? webhook.nextTryAt : Date.now(),
  });
  return { ...task, webhooks: webhooks.map((webhook) => (webhook.noted === state ? webhook : note(webhook))) };
}

/** When each webhook that has something pending may next be tried. */
export function deliveryTimes({ webhooks = [] }: Task): number[] {
  return webhooks.filter(({ pending }) => pending.length > 0).map(({ nextTryAt }) => nextTryAt);
}

export const isDue = ({ pending, nextTryAt }: Webhook): boolean => pending.length > 0 && nextTryAt <= Date.now();

/** Whether a notice that has just failed gets another try. */
export const hasTriesLeft = ({ tries }: Webhook): boolean => tries < MAX_TRIES;

/** The webhook once a try is over: waiting 1, 2, 4… seconds for the next, or on to the next notice. */
export function afterTry(webhook: Webhook, again: boolean): Webhook {
  return again && hasTriesLeft(webhook)
    ? { ...webhook, nextTryAt: Date.now() + backoffMs(webhook.tries, { firstMs: 1000 }) }
    : { ...webhook, pending: webhook.pending.slice(1), tries: 0, nextTryAt: Date.now() };
}
