import type { z } from "zod";
import { readRecord, toStored } from "../codec/serialization.js";
import { inputSchemaOf } from "../data/input-schema.js";
import { digest } from "../digest.js";
import { invalidGraph } from "../errors.js";
import { FAR_FUTURE } from "../questions/wait.js";
import { plainName } from "../settings/auth-settings.js";
import { describeIssues } from "../state/task-result.js";
import { type ActiveRun, requireRun } from "./current-run.js";
import type { Run } from "./run.js";
import type { PendingEvent } from "./task.js";
import type { EntryFields } from "./timeline.js";

/** Options of `waitFor`. */
export interface WaitForOptions<Data> {
  /** What the event's data must be. An event that does not fit is refused. */
  schema?: z.ZodType<Data>;
  /** How long to wait. The default is for ever. */
  timeoutMs?: number;
}

/**
 * Pauses the task for that many milliseconds, or until that time, from a node or a tool. It holds nothing meanwhile,
 * and outlives restarts. The node then runs again from its start, as after `ask`, so put any side effect that comes
 * first in a `step`. The deadline is the one that was first worked out.
 *
 * @example await sleep(60 * 60 * 1000);
 */
export async function sleep(msOrDate: number | Date): Promise<void> {
  const { run, config } = requireRun("sleep()");
  const { journal, questions, timeline } = run;
  return run.waits.run(journal.places.of(config), async () => {
    const key = journal.nextKey(config, "sleep");
    if (questions.answerTo(config, key)) return;
    const until = deadlineOf(run, key, msOrDate, "sleep()");
    timeline.start(key, { kind: "wait", name: "sleep", parent: timeline.parentAt(config), status: "waiting", until });
    if (until > Date.now()) questions.wait(config, key, [{ kind: "timer", until }]);
    timeline.end(key);
    journal.note(key, true);
    questions.answerTo(config, key);
  });
}

/**
 * Pauses the task, as `sleep` does, until it is sent the event `name`. Returns the event's data, or undefined at the
 * time-out. An event that came earlier counts, and each is taken once.
 *
 * @example const result = await waitFor("rollout-done", { schema: z.object({ ok: z.boolean() }), timeoutMs: 600_000 });
 */
export function waitFor<Data = unknown>(name: string, options?: WaitForOptions<Data>): Promise<Data | undefined>;
export async function waitFor(name: string, options: WaitForOptions<unknown> = {}): Promise<unknown> {
  const active = requireRun("waitFor()");
  if (!plainName.safeParse(name).success)
    throw invalidGraph("waitFor() needs an event's name, of 1 to 256 characters.");
  return active.run.waits.run(active.run.journal.places.of(active.config), () => takeEvent(active, name, options));
}

async function takeEvent({ run, config }: ActiveRun, name: string, { schema, timeoutMs }: WaitForOptions<unknown>) {
  const { journal, questions, timeline, job } = run;
  const key = journal.nextKey(config, `event ${name}`);
  // The same for each attempt at a node, since the event's sender cannot know that one has failed.
  const dataKey = `event ${digest(journal.lastingPlaceOf(config), journal.nameOf(key))}`;
  const expired = () => {
    // A retry waits afresh, if the code failed for want of the event.
    for (const each of [key, `until ${key}`]) run.retryPoint.noteFailure(each, journal.places.of(config), key);
    return undefined;
  };
  run.retryPoint.noteStep(journal.places.of(config));
  const isOver = questions.answerTo(config, key);
  const taken = journal.read(dataKey);
  if (taken) return readRecord(taken, job.packer);
  if (isOver) return expired();

  const until = deadlineOf(run, key, timeoutMs ?? Infinity, "The timeoutMs of waitFor()");
  const deadline = until < FAR_FUTURE ? { until } : {};
  timeline.start(key, { kind: "wait", name, parent: timeline.parentAt(config), status: "waiting", ...deadline });
  const finish = (fields: EntryFields) => {
    timeline.end(key, fields);
    journal.note(key, true);
    questions.answerTo(config, key);
  };
  // Read before the events, so that none which came in time is missed.
  const isLate = until <= Date.now();
  let problem: string | undefined;
  for await (const { id, data } of claimEvents(run, (event) => event.name === name && event.at <= until)) {
    const parsed = (await schema?.safeParseAsync(data)) ?? { success: true, data };
    if (parsed.success) {
      void journal.writePacked(dataKey, job.packer.pack(toStored(parsed.data, `The event "${name}"`)));
      finish({ output: parsed.data });
    }
    await run.removeEvent(id);
    if (parsed.success) return parsed.data;
    problem = `An event was dropped, because it does not fit: ${describeIssues(parsed.error)}`;
    job.logger.warn({ event: name }, problem);
  }
  const awaited = { name, schema: schema && inputSchemaOf(schema), problem };
  if (!isLate) questions.wait(config, key, [{ kind: "event", ...awaited, ...deadline }]);
  finish({ status: "expired" });
  return expired();
}

/** Yields the pending events that are wanted, oldest first and loaded. No other wait of the run is then given them. */
export async function* claimEvents(run: Run, isWanted: (event: PendingEvent) => boolean): AsyncGenerator<PendingEvent> {
  for (const event of await run.job.pendingEvents()) {
    if (!isWanted(event) || run.claimedEvents.has(event.id)) continue;
    run.control.throwIfOver();
    run.claimedEvents.add(event.id);
    // It was packed from a value of this type.
    yield event.apart ? ((await run.job.packer.unpack(event.apart)).json as PendingEvent) : event;
  }
}

/** A wait's first deadline, whatever the code asks for now. */
function deadlineOf(run: Run, key: string, given: number | Date, subject: string): number {
  const first = run.journal.readPlain<number>(`until ${key}`);
  if (first) return first.value;
  const time = given instanceof Date ? given.getTime() : typeof given === "number" ? Date.now() + given : Number.NaN;
  if (Number.isNaN(time)) throw invalidGraph(`${subject} needs a number of milliseconds or a valid Date.`);
  const until = Math.min(Math.max(0, Math.ceil(time)), FAR_FUTURE);
  void run.journal.writePlain(`until ${key}`, until);
  return until;
}
