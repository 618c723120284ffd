import { fingerprintOf, isLookup, recordingFingerprint } from "./fingerprint.js";
import { type RecordedCall, type RecordedRequest, readRecording, type Track, writeRecording } from "./recording.js";
import type { Secrets } from "./secrets.js";

/** Collects the calls of one run, and writes them once it has passed. */
export class Recorder {
  /** Why this run must not be kept. */
  readonly problems: string[] = [];
  readonly #tracks = new Map<string, Track>();
  readonly #recordedAt = new Date().toISOString();

  constructor(
    readonly secrets: Secrets,
    private readonly ignore: readonly RegExp[],
  ) {}

  addTrack(name: string, path?: string): void {
    this.#tracks.set(name, { path, calls: [] });
  }

  /** Notes a call as it begins. The caller fills in its response. */
  begin(name: string, request: RecordedRequest): RecordedCall {
    const call: RecordedCall = { request, response: { unfinished: "left open" } };
    this.#tracks.get(name)?.calls.push(call);
    return call;
  }

  /** Does not rewrite a file that differs only in ids and times, so that version control shows only real changes. */
  async save(file: string): Promise<void> {
    // Secrets are hidden only now, since a later call may show that an earlier value was one.
    for (const track of this.#tracks.values()) this.secrets.learnFields(track);
    const tracks = [...this.#tracks]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([name, { path, calls }]) => {
        const hidden = this.#withoutRepeats(calls).map((call) => this.secrets.hideInCall(call));
        return [name, { path: this.secrets.hide(path), calls: hidden }];
      });
    const recording = { version: 1 as const, recordedAt: this.#recordedAt, tracks: Object.fromEntries(tracks) };
    const before = await readRecording(file).catch(() => undefined);
    if (!before || recordingFingerprint(before, this.ignore) !== recordingFingerprint(recording, this.ignore))
      await writeRecording(file, recording);
  }

  #withoutRepeats(calls: RecordedCall[]): RecordedCall[] {
    const latest = new Map<string, string>();
    return calls.filter(({ request, response }) => {
      if (!isLookup(request)) return true;
      const [asked, answer] = [JSON.stringify(request), fingerprintOf(response, this.ignore).text];
      const isNew = latest.get(asked) !== answer;
      latest.set(asked, answer);
      return isNew && !response.unfinished;
    });
  }
}
