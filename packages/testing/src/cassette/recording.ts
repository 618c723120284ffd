import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { dirname } from "node:path";

/** What was asked, without headers. A tool's call has only a body, which is its arguments. */
export interface RecordedRequest {
  method?: string;
  path?: string;
  body?: unknown;
}

/** One event of a stream. `data` is parsed if it is a JSON object. */
export interface RecordedEvent {
  event?: string;
  data: unknown;
}

/** What came back. It has at most one of `json`, `events`, `text`, `base64` and `error`. */
export interface RecordedResponse {
  status?: number;
  headers?: Record<string, string>;
  json?: unknown;
  events?: RecordedEvent[];
  text?: string;
  base64?: string;
  /** The message of what a tool threw. */
  error?: string;
  /** The caller hung up first, or the server did, before the end. */
  unfinished?: "left open" | "cut";
}

/** A request and its response. */
export interface RecordedCall {
  request: RecordedRequest;
  response: RecordedResponse;
}

/** The calls of one server or tool, in the order that they began. */
export interface Track {
  /** The path of the server's URL. */
  path?: string;
  calls: RecordedCall[];
}

/** The task that `bradk tasks save` made a cassette from. */
export interface SavedTask {
  id: string;
  /** The official name of its agent. */
  agent: string;
  /** Its first message. */
  query: string;
  /** What each of its questions was answered, in order, as a `resume` value. */
  answers: unknown[];
  /** How it ended, and its answer or else its status. */
  state: string;
  text: string;
}

/** A cassette file. Later releases must go on reading version 1. */
export interface Recording {
  version: 1;
  recordedAt: string;
  /** Set when the calls come from a task's timeline, and not from the wire. */
  task?: SavedTask;
  tracks: Record<string, Track>;
}

/** The fix that errors suggest. */
export const RECORD_AGAIN = "run the test with BRADK_RECORD=1";

/** A value as a cassette shows it: prompts keep their lines, and a stream has one event on each. */
export async function asYaml(value: unknown): Promise<string> {
  const { Document, isCollection, isScalar, isSeq, visit } = await import("yaml");
  const document = new Document(value, { aliasDuplicateObjects: false });
  visit(document, {
    Pair(_index, { key, value: events }) {
      if (!isScalar(key) || key.value !== "events" || !isSeq(events)) return;
      for (const event of events.items) if (isCollection(event)) event.flow = true;
    },
  });
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true });
}

function isRecording(value: Partial<Recording> | null): value is Recording {
  const isTrack = (track: Partial<Track> | null) =>
    Array.isArray(track?.calls) && track.calls.every((call) => call?.request && call.response);
  const isDated = !Number.isNaN(Date.parse(value?.recordedAt ?? ""));
  const isTaskWhole = !value?.task || (typeof value.task.query === "string" && Array.isArray(value.task.answers));
  return value?.version === 1 && isDated && isTaskWhole && Object.values(value.tracks ?? [null]).every(isTrack);
}

/** Reads and checks a cassette file. */
export async function readRecording(file: string): Promise<Recording> {
  const { parse } = await import("yaml");
  const text = await readFile(file, "utf8").catch((cause) => {
    if (cause.code !== "ENOENT") throw cause;
    throw new Error(`There is no cassette at ${file}. To record it, ${RECORD_AGAIN}.`);
  });
  try {
    const recording = parse(text);
    if (isRecording(recording)) return recording;
    throw new Error(
      "It needs version: 1, recordedAt, and tracks whose calls each have a request and a response. Any task needs its query and answers.",
    );
  } catch (cause) {
    const problem = cause instanceof Error ? cause.message : cause;
    throw new Error(`${file} is not a cassette. Correct it, or ${RECORD_AGAIN}.\n${problem}`, { cause });
  }
}

/** Replaces a cassette file atomically. */
export async function writeRecording(file: string, recording: Recording): Promise<void> {
  const draft = `${file}.${process.pid}.tmp`;
  await mkdir(dirname(file), { recursive: true });
  await writeFile(draft, await asYaml(recording));
  await rename(draft, file);
}
