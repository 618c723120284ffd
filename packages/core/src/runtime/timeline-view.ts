import { Packer, packedBytes } from "../codec/packer.js";
import { digest } from "../digest.js";
import type { RemoteTasks } from "../remote/remote-tasks.js";
import type { Task } from "../run/task.js";
import { before, type EntryRecord, TASK_ENTRY, UNREAD } from "../run/timeline.js";
import { byText } from "../store/sorted-list.js";
import { isFinal } from "../store/store.js";
import type { TimelineEntry } from "../team/timeline-wire.js";
import { usageToWire } from "../team/wire.js";
import { loaded } from "./task-content.js";
import type { TaskRepository } from "./task-repository.js";

/** What one reader is shown of a timeline. */
export interface TimelineQuery {
  /** The agent's own name. */
  agent: string;
  content: boolean;
  /** Whether the reader may see the real errors. */
  errors: boolean;
  /** The id of the only entry that is wanted. */
  entry?: string;
  /** Whether the reader is a supervisor, which decides what its own readers are shown. */
  isForAgent?: boolean;
  /** For the workers that are sent one. */
  credential: string | null | undefined;
}

/** A task's timeline, as its route gives it. */
export interface TimelineView {
  entries: TimelineEntry[];
  content: boolean;
  error?: { code: string; message: string; cause?: string; stack?: string };
  /** Set when the earliest entries are left out. */
  truncated?: boolean;
}

const MAX_ENTRIES = 20_000;
const MAX_CONTENT_BYTES = 8 * 2 ** 20;

/** `run` is the key of the last run that wrote it. */
type Folded = EntryRecord & { run: string };

const iso = (time: number) => new Date(time).toISOString();

/** Reads a task's timeline, with its workers'. */
export async function readTimeline(
  repository: TaskRepository,
  remote: RemoteTasks,
  task: Task,
  query: TimelineQuery,
): Promise<TimelineView> {
  // Taken first, so that what is written meanwhile is in one or the other.
  const unsaved = repository.events.live.get(task.id)?.timeline?.();
  const chunks = [
    ...(await repository.store.history(task.id)),
    ...(unsaved ? [[unsaved.key, unsaved.text] as const] : []),
  ];
  const packer = new Packer(
    async (hashes) => new Map([...(await repository.store.pieces(hashes)), ...(unsaved?.pieces ?? [])]),
  );
  const records = fold(chunks);
  const lastRun = [...records.values()].reduce((last, { run }) => (run > last ? run : last), "");
  const all = [...records.values()].filter(({ kind, status }) => kind && status !== "dropped");
  const shown = all.slice(-MAX_ENTRIES);
  const idOf = (id: string) => digest(task.id, id).slice(0, 16);

  let room = MAX_CONTENT_BYTES;
  /** Whether an entry's content goes into this reply. */
  const fits = (id: string, bytes: number) => {
    if (query.entry !== undefined) return id === query.entry;
    if (bytes > room) return false;
    room -= bytes;
    return true;
  };
  const unpack = async (text: string | undefined) => text && (await packer.unpack(text)).json;
  const workers = new Map(
    shown.map((record) => [
      record,
      record.below || !record.remote
        ? undefined
        : remote.timeline(record.remote, query.content, query.credential).catch(() => undefined),
    ]),
  );

  const entries: TimelineEntry[] = [];
  let isCut = shown.length < all.length;
  for (const record of shown) {
    const { input, output, parent } = record;
    const entry = entryOf(task, record, record.run === lastRun);
    const own: TimelineEntry = {
      id: idOf(record.id),
      parent_id: parent && records.has(parent) ? idOf(parent) : null,
      agent: query.agent,
      ...entry,
    };
    if (query.content && (input ?? output)) {
      const bytes = [input, output].reduce((sum, text = "") => sum + (packedBytes(text) || text.length), 0);
      Object.assign(
        own,
        fits(own.id, bytes) ? { input: await unpack(input), output: await unpack(output) } : { content_omitted: true },
      );
    }
    entries.push(own);
    if (!record.remote) continue;
    // The copy was packed from a list of entries.
    const below = record.below ? ((await unpack(record.below)) as TimelineEntry[]) : await workers.get(record);
    if (!below) own.reason = UNREAD;
    // A worker's reply is cut as ours is, and does not say so.
    isCut ||= (below?.length ?? 0) >= MAX_ENTRIES;
    for (const { input, output, content_omitted, ...theirs } of below ?? []) {
      const hasContent = query.content && (input !== undefined || output !== undefined || content_omitted);
      const content =
        hasContent &&
        (!content_omitted && fits(theirs.id, JSON.stringify([input, output]).length)
          ? { input, output }
          : { content_omitted: true });
      entries.push({ ...theirs, parent_id: theirs.parent_id ?? own.id, ...content });
    }
  }

  const status = task.state === "failed" ? await loaded(task.status, packer) : undefined;
  const cause = query.errors ? records.get(TASK_ENTRY)?.error : undefined;
  const wanted = entries
    .filter(({ id }) => id === (query.entry ?? id))
    .sort((a, b) => byText(a.started_at, b.started_at));
  return {
    entries: wanted.map((entry) => forReader(entry, query)),
    content: query.content,
    error: status && {
      code: status.errorCode ?? "internal",
      message: status.text,
      cause: cause?.message,
      stack: cause?.stack,
    },
    truncated: isCut || undefined,
  };
}

/** Puts together what each write knew of each entry. */
function fold(chunks: (readonly [key: string, text: string])[]): Map<string, Folded> {
  const records = new Map<string, Folded>();
  /** The ids of the tool calls that a replay has made again, and those that their last entries are under. */
  const repeats = new Map<string, string>();
  for (const [key, text] of chunks.toSorted(([a], [b]) => byText(a, b))) {
    const written: EntryRecord[] = JSON.parse(text);
    const [run = ""] = key.split(" ");
    for (const record of written) {
      const last = records.get(repeats.get(record.id) ?? record.id);
      if (last?.kind === "tool" && last.end && last.run !== run) repeats.set(record.id, `${record.id} ${run}`);
      const id = repeats.get(record.id) ?? record.id;
      const known = before(records.get(id), record);
      const parent = record.parent && (repeats.get(record.parent) ?? record.parent);
      records.set(id, {
        ...known,
        ...record,
        id,
        parent: known?.parent ?? parent,
        start: known?.start ?? record.start,
        run,
      });
    }
  }
  return records;
}

/** What a crash, a cancel or a failure beside it has cut short was never given an end. */
function entryOf(task: Task, record: Folded, isOfLastRun: boolean): Omit<TimelineEntry, "id" | "parent_id" | "agent"> {
  const {
    kind = "step",
    name = "",
    start = task.createdAt,
    path,
    provider,
    usage,
    by,
    role,
    until,
    reason,
    error,
  } = record;
  const given = record.status === "dropped" ? "stopped" : (record.status ?? "running");
  const isOpen = given === "running" || given === "waiting";
  const isCut = isOpen && (isFinal(task.state) || (given === "running" && !(isOfLastRun && task.state === "working")));
  const hasExpired = given === "waiting" && task.status.errorCode === "question_expired";
  const end = !isOpen ? record.end : isCut ? (isOfLastRun || given === "waiting" ? task.updatedAt : start) : undefined;
  return {
    task_id: task.id,
    kind,
    name,
    status: isCut ? (hasExpired ? "expired" : "stopped") : given,
    started_at: iso(start),
    ended_at: end === undefined ? null : iso(Math.max(start, end)),
    path,
    provider,
    usage: usage && usageToWire(usage),
    by,
    role,
    approvals: record.approvals,
    tools: record.tools,
    remote_task_id: record.remote?.taskId,
    until: until === undefined ? undefined : iso(until),
    reason,
    error,
  };
}

/** Why a call was not run quotes its arguments, so it is shown where those or the errors are. */
function forReader(
  { error, tools, ...entry }: TimelineEntry,
  { errors, content, isForAgent }: TimelineQuery,
): TimelineEntry {
  const isSkipped = !isForAgent && entry.kind === "tool" && entry.reason !== undefined && error !== undefined;
  return {
    ...entry,
    ...(content && { tools }),
    ...(isSkipped && (errors || content) && { reason: error.message }),
    ...(errors && { error }),
  };
}
