import { withStrings } from "../wire/json.js";
import { fingerprintOf, fits, ID, isLookup, methodOf, type RequestFingerprint } from "./fingerprint.js";
import { asYaml, type RecordedCall, type RecordedRequest, type RecordedResponse, type Recording } from "./recording.js";
import type { Secrets } from "./secrets.js";

interface Entry extends RecordedCall {
  track: string;
  fingerprint: RequestFingerprint;
  played?: boolean;
}

const MAX_DIFF_LINES = 80;

/** Answers calls from a recording, by their content and not their order. */
export class Player {
  /** For each call that the recording could not answer, why. */
  readonly misses: Promise<string>[] = [];
  readonly #entries: Entry[];
  /** This run's id for each id that the recorded run made up. */
  readonly #ids = new Map<string, string>();

  constructor(
    readonly recording: Recording,
    readonly secrets: Secrets,
    private readonly ignore: readonly RegExp[],
  ) {
    this.#entries = Object.entries(recording.tracks).flatMap(([track, { calls }]) =>
      calls.map((call) => ({ ...call, track, fingerprint: fingerprintOf(call.request, ignore) })),
    );
  }

  /** Rejects with a diff if no recorded call fits. */
  async answer(name: string, request: RecordedRequest): Promise<RecordedResponse> {
    const response = this.find(name, request);
    if (!response) throw new Error(await this.misses.at(-1));
    return response;
  }

  /** As `answer`, at once. A call that none fits gives undefined, and is added to `misses`. */
  find(name: string, request: RecordedRequest): RecordedResponse | undefined {
    const entries = this.#entries.filter(({ track }) => track === name);
    const hidden = this.secrets.hide(request);
    // What is a secret here may not have been one where the recording was made.
    const forms = [hidden, request].map((form) => fingerprintOf(form, this.ignore));
    const fitting = entries.flatMap((entry) => {
      const live = forms.find((form) => fits(entry.fingerprint, form));
      return live ? [{ entry, live, score: this.#matchingValues(entry.fingerprint, live) }] : [];
    });
    fitting.sort((a, b) => b.score - a.score);
    const closest = fitting.filter(({ score }) => score === fitting[0]?.score);
    const found = isLookup(request)
      ? (closest.find(({ entry }) => !entry.played) ?? closest.at(-1))
      : fitting.find(({ entry }) => !entry.played);
    if (!found) {
      this.misses.push(this.#explain(name, hidden, entries, fitting.length));
      return undefined;
    }
    const { entry, live } = found;
    entry.played = true;
    if (entry.fingerprint.values.length === live.values.length) {
      for (const [index, { text, isId }] of entry.fingerprint.values.entries()) {
        if (isId) this.#ids.set(text, live.values[index]?.text ?? text);
      }
    }
    return withStrings(entry.response, (text) => text.replace(ID, (id) => this.#ids.get(id) ?? id));
  }

  /** The recorded calls that this run never made. Of a saved task, a test replays only the tracks that it has `claimed`. */
  unplayed(claimed: ReadonlySet<string>): string[] {
    const expected = this.#entries.filter(({ track }) => !this.recording.task || claimed.has(track));
    const missing = expected.filter(({ played, request }) => !played && !isLookup(request));
    return missing.map(({ track, request }) => `"${track}": ${methodOf(request)}`);
  }

  /** Two tasks may each be sent "yes". Only their ids tell those calls apart. */
  #matchingValues(recorded: RequestFingerprint, live: RequestFingerprint): number {
    return recorded.values.filter(({ text }, index) => (this.#ids.get(text) ?? text) === live.values[index]?.text)
      .length;
  }

  async #explain(name: string, request: RecordedRequest, track: Entry[], recordedTimes: number): Promise<string> {
    const what = `"${name}" got ${methodOf(request)}`;
    if (recordedTimes > 0) return `${what} again, but it was recorded only ${recordedTimes} time(s).`;
    const entries = track.filter((entry) => methodOf(entry.request) === methodOf(request));
    const unplayed = entries.filter(({ played }) => !played);
    const { structuredPatch } = await import("diff");
    const sent = await asYaml(fingerprintOf(request, this.ignore).shape);
    const diffs = await Promise.all(
      (unplayed.length > 0 ? unplayed : entries).map(async ({ fingerprint }) => {
        const recorded = await asYaml(this.secrets.hide(fingerprint.shape));
        const { hunks } = structuredPatch("", "", recorded, sent, "", "", { context: 3 });
        return hunks.flatMap(({ lines }) => [" …", ...lines]);
      }),
    );
    const size = (lines: string[]) => lines.filter((line) => !line.startsWith(" ")).length;
    const [nearest] = diffs.sort((a, b) => size(a) - size(b));
    const sentLines = sent.trimEnd().split("\n");
    const lines = nearest ?? sentLines.map((line) => `+${line}`);
    const more = lines.length > MAX_DIFF_LINES ? [`… and ${lines.length - MAX_DIFF_LINES} more lines`] : [];
    const lead = nearest ? "The nearest recorded call (-) differs from it (+):" : "Nothing like it was:";
    return [`${what} that was not recorded. ${lead}`, "", ...lines.slice(0, MAX_DIFF_LINES), ...more].join("\n");
  }
}
