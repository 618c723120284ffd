// Format 1 kept checkpoints in tables of their own, as LangGraph serializes them.
import { type EntryHeader, entryKey, entryText } from "./checkpoint-entry.js";
import { type SqlDialect, type SqlQuery, toColumn } from "./sql-format.js";

const PASS = /^pass(\d+)~/;

type Stored = { type: string; value: ArrayBuffer };
type CheckpointRow = { ns: string; id: string; parent_id: string | null; checkpoint: string; metadata: string };
type WriteRow = Stored & { task_path: string; task_id: string; idx: number; channel: string };

/** The checkpoints that a task of format 1 can go on from, as steps. */
export async function* format1Checkpoints(query: SqlQuery, { format1 }: SqlDialect, taskId: string) {
  const select = <Row>(table: string, rest: string, ...values: string[]) =>
    query<Row>(`SELECT * FROM (${table}) AS t WHERE thread_id = $1 ${rest}`, [taskId, ...values]);
  const step = (header: EntryHeader, values: Stored[]) => ({
    key: toColumn(entryKey(header)),
    value: toColumn(entryText(header, values.map(serialized))),
  });
  const rows = await select<CheckpointRow>(format1.checkpoints, "ORDER BY id");
  // A delta channel is rebuilt from the writes of earlier checkpoints.
  const needsAll = rows.some(({ metadata }) => metadata.includes("counters_since_delta_snapshot"));
  for (const row of needsAll ? rows : new Map(rows.map((each) => [each.ns, each])).values()) {
    const { ns, id } = row;
    const place = { pass: Number(PASS.exec(ns)?.[1] ?? 0), ns: ns.replace(PASS, ""), id };
    const checkpoint = JSON.parse(row.checkpoint);
    const values: (Stored & { channel: string })[] = [];
    for (const [channel, version] of Object.entries(checkpoint.channel_versions)) {
      const which = "AND ns = $2 AND channel = $3 AND version = $4 AND type <> 'empty'";
      values.push(...(await select<(typeof values)[0]>(format1.channels, which, ns, channel, `${version}`)));
    }
    const saved = { checkpoint, metadata: JSON.parse(row.metadata), parentId: row.parent_id ?? undefined };
    yield step({ ...place, channels: values.map(({ channel }) => channel), saved }, values);
    for (const each of await select<WriteRow>(format1.writes, "AND ns = $2 AND checkpoint_id = $3", ns, id)) {
      const write = { path: each.task_path, taskId: each.task_id, index: each.idx };
      yield step({ ...place, channels: [each.channel], write }, [each]);
    }
  }
}

/** Copies the checkpoints of each open task to its steps, in the caller's transaction. */
export async function migrateCheckpoints(query: SqlQuery, dialect: SqlDialect): Promise<void> {
  for (const { id } of await query<{ id: string }>("SELECT id FROM tasks WHERE NOT ended")) {
    for await (const { key, value } of format1Checkpoints(query, dialect, id))
      await query("INSERT INTO steps VALUES ($1, $2, $3)", [id, key, value]);
  }
}

/** A value as format 1 serialized a step's result. */
function serialized({ type, value }: Stored): string {
  const bytes = Buffer.from(value);
  if (type === "json") return `{"value":${bytes}}`;
  return JSON.stringify({ value: { lc: 2, type: "constructor", id: ["Uint8Array"], args: [[...bytes]] } });
}
