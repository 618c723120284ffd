import type { Journal } from "./journal.js";
import { rootOf } from "./places.js";
import { causesOf } from "./timeline-content.js";

const FAILURES = "failures to retry";

/**
 * Which of a run's records a retry is to make again: the failures that the code had not got past, and the replies of
 * models that nothing had acted on, since a bad one may be why the run failed.
 */
export class RetryPoint {
  /** By their keys. One `isPassed` once another step has started in the same place. */
  readonly #failures = new Map<string, { place: string; error: unknown; isPassed: boolean }>();
  /** The keys of replies, by the node of the root graph that got them. */
  readonly #replies = new Map<string, string[]>();

  /** If the journal is that of an earlier task, the records that it named are removed. */
  constructor(
    private readonly journal: Journal,
    private readonly taskId: string,
  ) {
    const earlier = journal.readPlain<{ taskId: string; keys: string[] }>(FAILURES)?.value;
    if (earlier && earlier.taskId !== taskId) for (const key of [...earlier.keys, FAILURES]) journal.remove(key);
  }

  /** A step starts, or is replayed, in the node or step at `place`. */
  noteStep(place: string): void {
    for (const failure of this.#failures.values()) failure.isPassed ||= failure.place === place;
    this.noteAction(place);
  }

  /** The code at `place` calls a tool, asks or waits, so the replies that it has had must stand. */
  noteAction(place: string): void {
    this.#replies.delete(rootOf(place));
  }

  noteFailure(key: string, place: string, error: unknown): void {
    this.#failures.set(key, { place, error, isPassed: false });
  }

  noteReply(key: string, place: string): void {
    this.#replies.set(rootOf(place), [...(this.#replies.get(rootOf(place)) ?? []), key]);
  }

  /** Notes what the run has failed with. */
  fail(error: unknown): void {
    // A remote agent's error holds the result that was recorded.
    const causes = causesOf(error).flatMap((cause) => [cause, Object(cause).result ?? cause]);
    const last = [...this.#failures].filter(([, failure]) => !failure.isPassed || causes.includes(failure.error));
    const keys = [...last.map(([key]) => key), ...[...this.#replies.values()].flat()];
    this.journal.note(FAILURES, { taskId: this.taskId, keys });
  }
}
