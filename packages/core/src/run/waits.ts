import type { z } from "zod";
import { readRecord, toStored } from "../codec/serialization.js";
import { invalidGraph } from "../errors.js";
import { inputSchemaOf } from "../questions/json-schema.js";
import { FAR_FUTURE } from "../questions/wait.js";
import { plainName } from "../settings/auth-settings.js";
import { describeIssues } from "../state/task-result.js";
import { requireRun } from "./current-run.js";
import type { Run } from "./run.js";
import type { PendingEvent } from "./task.js";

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
  const active = requireRun("sleep()");
  const { journal, questions } = active.run;
  const key = journal.nextKey(active.config, "sleep");
  if (questions.answerTo(active.config, key)) return;
  const until = deadlineOf(active.run, key, msOrDate, "sleep()");
  const { timeline } = active.run;
  timeline.start(key, {
    kind: "wait",
    name: "sleep",
    parent: timeline.parentAt(active.config),
    status: "waiting",
    until,
  });
  if (until > Date.now()) questions.wait(active.config, key, [{ kind: "timer", until }]);
  timeline.end(key);
  journal.note(key, true);
  questions.answerTo(active.config, key);
}

/**
 * Pauses the task, as `sleep` does, until it is sent the event `name`. Returns the event's data, or undefined at the
 * time-out. An event that came earlier counts, and each is taken once.
 *
 * @example const result = await waitFor("rollout-done", { schema: z.object({ ok: z.boolean() }), timeoutMs: 600_000 });
 */
export function waitFor<Data = unknown>(name: string, options?: WaitForOptions<Data>): Promise<Data | undefined>;
export async function waitFor(name: string, { schema, timeoutMs }: WaitForOptions<unknown> = {}): Promise<unknown> {
  const { run, config } = requireRun("waitFor()");
  const { journal, questions } = run;
  if (!plainName.safeParse(name).success)
    throw invalidGraph("waitFor() needs an event's name, of 1 to 256 characters.");
  const key = journal.nextKey(config, `event ${name}`);
  if (questions.answerTo(config, key)) return readRecord(journal.read(`data ${key}`) ?? "{}", run.job.packer);
  const until = deadlineOf(run, key, timeoutMs ?? Infinity, "The timeoutMs of waitFor()");
  const deadline = until < FAR_FUTURE ? { until } : {};
  run.timeline.start(key, {
    kind: "wait",
    name,
    parent: run.timeline.parentAt(config),
    status: "waiting",
    ...deadline,
  });
  const finish = (data: unknown, status?: "expired") => {
    run.timeline.end(key, { output: data, ...(status && { status }) });
    void journal.writePacked(`data ${key}`, run.job.packer.pack(toStored(data, `The event "${name}"`)));
    journal.note(key, true);
    questions.answerTo(config, key);
  };

  // Read before the events, so that none which came in time is missed.
  const isOver = until <= Date.now();
  // Tracked, so that a pause beside it waits until this has taken its event or noted its own wait.
  return run.control.track(async () => {
    let problem: string | undefined;
    for await (const { id, data } of claimEvents(run, (event) => event.name === name && event.at <= until)) {
      const parsed = (await schema?.safeParseAsync(data)) ?? { success: true, data };
      if (parsed.success) finish(parsed.data);
      await run.removeEvent(id);
      if (parsed.success) return parsed.data;
      problem = `An event was dropped, because it does not fit: ${describeIssues(parsed.error)}`;
      run.job.logger.warn({ event: name }, problem);
    }
    if (isOver) return finish(undefined, "expired");
    const awaited = { name, schema: schema && inputSchemaOf(schema), problem };
    return questions.wait(config, key, [{ kind: "event", ...awaited, ...deadline }]);
  });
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
