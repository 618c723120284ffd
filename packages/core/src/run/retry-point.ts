import type { Journal } from "./journal.js";
import { causesOf } from "./timeline-content.js";

const FAILURES = "failures to retry";

/** Which of a run's recorded failures a retry is to run again. Those that the code had got past stay as they are. */
export class RetryPoint {
  /** By their keys. One `isPassed` once another step has started in the same place. */
  readonly #failures = new Map<string, { place: string; error: unknown; isPassed: boolean }>();

  /** If the journal is that of an earlier task, the failures that it ended with are removed. */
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
  }

  noteFailure(key: string, place: string, error: unknown): void {
    this.#failures.set(key, { place, error, isPassed: false });
  }

  /** Notes what the run has failed with. */
  fail(error: unknown): void {
    // A remote agent's error holds the result that was recorded.
    const causes = causesOf(error).flatMap((cause) => [cause, Object(cause).result ?? cause]);
    const last = [...this.#failures].filter(([, failure]) => !failure.isPassed || causes.includes(failure.error));
    this.journal.note(FAILURES, { taskId: this.taskId, keys: last.map(([key]) => key) });
  }
}
