import { gistOf, isLookup, likenessOf } from "./likeness.js";
import {
  type Call,
  type RecordedRequest,
  type Recording,
  readRecording,
  type Track,
  writeRecording,
} from "./recording.js";
import type { Secrets } from "./secrets.js";

/** Collects the calls of one run, and writes them once it has passed. */
export class Recorder {
  /** Why this run must not be kept. */
  readonly problems: string[] = [];
  readonly #tracks = new Map<string, Track>();
  readonly #recordedAt = new Date().toISOString();

  constructor(
    private readonly secrets: Secrets,
    private readonly ignore: readonly RegExp[],
  ) {}

  addTrack(name: string, path?: string): void {
    this.#tracks.set(name, { path, calls: [] });
  }

  /** Notes a call as it begins. The caller fills in its response. */
  begin(name: string, request: RecordedRequest): Call {
    const call: Call = { request, response: { unfinished: "left open" } };
    this.#tracks.get(name)?.calls.push(call);
    return call;
  }

  /** Leaves a file alone that says the same but for ids and times, so that version control shows only real changes. */
  async save(file: string): Promise<void> {
    // Only now, since a value may be seen to be a secret after it first came by.
    for (const track of this.#tracks.values()) this.secrets.learnFields(track);
    const tracks = [...this.#tracks]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([name, { path, calls }]) => [
        name,
        {
          path: this.secrets.hide(path),
          calls: this.#withoutRepeats(calls).map((call) => this.secrets.hideInCall(call)),
        },
      ]);
    const recording: Recording = { version: 1, recordedAt: this.#recordedAt, tracks: Object.fromEntries(tracks) };
    const before = await readRecording(file).catch(() => undefined);
    if (!before || gistOf(before, this.ignore) !== gistOf(recording, this.ignore))
      await writeRecording(file, recording);
  }

  #withoutRepeats(calls: Call[]): Call[] {
    const latest = new Map<string, string>();
    return calls.filter(({ request, response }) => {
      if (!isLookup(request)) return true;
      const [asked, answer] = [JSON.stringify(request), likenessOf(response, this.ignore).text];
      const isNew = latest.get(asked) !== answer;
      latest.set(asked, answer);
      return isNew && !response.unfinished;
    });
  }
}
