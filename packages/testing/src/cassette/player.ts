import { withStrings } from "../wire/json.js";
import { fingerprintOf, fits, ID, isLookup, methodOf, type RequestFingerprint } from "./fingerprint.js";
import { asYaml, type RecordedCall, type RecordedRequest, type RecordedResponse, type Recording } from "./recording.js";
import type { Secrets } from "./secrets.js";

interface Entry extends RecordedCall {
  fingerprint: RequestFingerprint;
  played: boolean;
}

const MAX_DIFF_LINES = 80;

/** Answers calls from a recording, by their content and not their order. */
export class Player {
  /** For each call that the recording could not answer, why. */
  readonly misses: Promise<string>[] = [];
  readonly #tracks: Map<string, Entry[]>;
  /** This run's id for each id that the recorded run made up. */
  readonly #ids = new Map<string, string>();

  constructor(
    readonly recording: Recording,
    private readonly secrets: Secrets,
    private readonly ignore: readonly RegExp[],
  ) {
    const entryOf = (call: RecordedCall) => ({
      ...call,
      fingerprint: fingerprintOf(call.request, ignore),
      played: false,
    });
    this.#tracks = new Map(Object.entries(recording.tracks).map(([name, { calls }]) => [name, calls.map(entryOf)]));
  }

  /** Rejects with a diff if no recorded call fits. */
  async answer(name: string, request: RecordedRequest): Promise<RecordedResponse> {
    const entries = this.#tracks.get(name) ?? [];
    const hidden = fingerprintOf(this.secrets.hide(request), this.ignore);
    // What is a secret here may not have been one where the recording was made.
    const forms = [hidden, fingerprintOf(request, this.ignore)];
    const fitting = entries.flatMap((entry) => {
      const live = forms.find((form) => fits(entry.fingerprint, form));
      return live ? [{ entry, live, score: this.#matchingValues(entry.fingerprint, live) }] : [];
    });
    const best = Math.max(...fitting.map(({ score }) => score));
    const closest = fitting.filter(({ score }) => score === best);
    const found = isLookup(request)
      ? (closest.find(({ entry }) => !entry.played) ?? closest.at(-1))
      : fitting.filter(({ entry }) => !entry.played).sort((a, b) => b.score - a.score)[0];
    if (!found) {
      const miss = this.#explain(name, this.secrets.hide(request), hidden, fitting.length);
      this.misses.push(miss);
      throw new Error(await miss);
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

  /** The recorded calls that this run never made. */
  unplayed(): string[] {
    return [...this.#tracks].flatMap(([name, entries]) =>
      entries
        .filter(({ played, request }) => !played && !isLookup(request))
        .map(({ request }) => `"${name}": ${methodOf(request)}`),
    );
  }

  /** Two tasks may each be sent "yes". Only their ids tell those calls apart. */
  #matchingValues(recorded: RequestFingerprint, live: RequestFingerprint): number {
    return recorded.values.filter(({ text }, index) => (this.#ids.get(text) ?? text) === live.values[index]?.text)
      .length;
  }

  async #explain(
    name: string,
    request: RecordedRequest,
    live: RequestFingerprint,
    recordedTimes: number,
  ): Promise<string> {
    const what = `"${name}" got ${methodOf(request)}`;
    if (recordedTimes > 0) return `${what} again, but it was recorded only ${recordedTimes} time(s).`;
    const entries = (this.#tracks.get(name) ?? []).filter((entry) => methodOf(entry.request) === methodOf(request));
    const unplayed = entries.filter(({ played }) => !played);
    const { structuredPatch } = await import("diff");
    const sent = await asYaml(live.shape);
    const diffs = await Promise.all(
      (unplayed.length > 0 ? unplayed : entries).map(async ({ fingerprint }) => {
        const recorded = await asYaml(this.secrets.hide(fingerprint.shape));
        const { hunks } = structuredPatch("", "", recorded, sent, "", "", { context: 3 });
        return hunks.flatMap(({ lines }) => [" …", ...lines]);
      }),
    );
    const size = (lines: string[]) => lines.filter((line) => !line.startsWith(" ")).length;
    const [nearest] = diffs.sort((a, b) => size(a) - size(b));
    const lines =
      nearest ??
      sent
        .trimEnd()
        .split("\n")
        .map((line) => `+${line}`);
    const more = lines.length > MAX_DIFF_LINES ? [`… and ${lines.length - MAX_DIFF_LINES} more lines`] : [];
    const lead = nearest ? "The nearest recorded call (-) differs from it (+):" : "Nothing like it was:";
    return [`${what} that was not recorded. ${lead}`, "", ...lines.slice(0, MAX_DIFF_LINES), ...more].join("\n");
  }
}
