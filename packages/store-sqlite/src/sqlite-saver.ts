import { isDeepStrictEqual } from "node:util";
import type { RunnableConfig } from "@langchain/core/runnables";
import {
  BaseCheckpointSaver,
  type ChannelVersions,
  type Checkpoint,
  type CheckpointListOptions,
  type CheckpointMetadata,
  type CheckpointPendingWrite,
  type CheckpointTuple,
  maxChannelVersion,
  type PendingWrite,
  TASKS,
  WRITES_IDX_MAP,
} from "@langchain/langgraph-checkpoint";
import type { Database } from "./database.js";

interface Serialized {
  type: string;
  value: ArrayBuffer;
}

/** Its serialized value is the metadata. */
interface CheckpointRow extends Serialized {
  thread_id: string;
  ns: string;
  id: string;
  parent_id: string | null;
  checkpoint: string;
}

/** Removes a thread's checkpoints, inside a write. */
export function deleteCheckpoints(db: Pick<Database, "run">, threadId: string): void {
  for (const table of ["checkpoints", "channels", "writes"])
    db.run(`DELETE FROM ${table} WHERE thread_id = ?`, threadId);
}

/**
 * A LangGraph checkpointer on libsql; LangGraph's own needs better-sqlite3, which may have to be compiled. A channel's
 * value is stored once per version, not once per checkpoint.
 */
export class SqliteSaver extends BaseCheckpointSaver {
  constructor(
    private readonly db: Pick<Database, "all" | "run">,
    /** Runs `work` as one write of `db`, or refuses to. */
    private readonly write: (work: () => void) => Promise<void>,
  ) {
    super();
  }

  async getTuple({ configurable = {} }: RunnableConfig): Promise<CheckpointTuple | undefined> {
    if (configurable.thread_id === undefined) return undefined;
    const config = { configurable: { ...configurable, checkpoint_ns: configurable.checkpoint_ns ?? "" } };
    for await (const tuple of this.list(config, { limit: 1 })) return tuple;
    return undefined;
  }

  async *list(
    { configurable = {} }: RunnableConfig,
    options: CheckpointListOptions = {},
  ): AsyncGenerator<CheckpointTuple> {
    const filter = Object.entries(options.filter ?? {}).filter(([, value]) => value !== undefined);
    const conditions = Object.entries<string | undefined>({
      "thread_id = ?": configurable.thread_id,
      "ns = ?": configurable.checkpoint_ns,
      "id = ?": configurable.checkpoint_id || undefined,
      "id < ?": options.before?.configurable?.checkpoint_id,
    }).filter(([, value]) => value !== undefined);
    const where = conditions.map(([sql]) => sql).join(" AND ") || "true";
    let left = options.limit ?? -1;
    const rows = this.db.all<CheckpointRow>(
      `SELECT * FROM checkpoints WHERE ${where} ORDER BY id DESC LIMIT ?`,
      ...conditions.map(([, value]) => String(value)),
      filter.length > 0 ? -1 : left,
    );
    for (const row of rows) {
      const metadata = await this.#load(row);
      if (!filter.every(([key, value]) => isDeepStrictEqual(metadata[key], value))) continue;
      if (left-- === 0) return;
      yield { ...(await this.#tupleOf(row)), metadata };
    }
  }

  async put(
    config: RunnableConfig,
    { channel_values: values, ...checkpoint }: Checkpoint,
    metadata: CheckpointMetadata,
    newVersions: ChannelVersions,
  ): Promise<RunnableConfig> {
    const [thread, ns] = placeOf(config);
    const changed = Object.entries(newVersions).filter(([channel]) => channel in values);
    const json = JSON.stringify(checkpoint);
    const [serialized, channels] = await Promise.all([
      this.serde.dumpsTyped(metadata),
      Promise.all(
        changed.map(async ([name, version]) => [name, `${version}`, ...(await this.serde.dumpsTyped(values[name]))]),
      ),
    ]);
    await this.write(() => {
      for (const channel of channels) {
        this.db.run("INSERT OR REPLACE INTO channels VALUES (?, ?, ?, ?, ?, ?)", thread, ns, ...channel);
      }
      const row = [thread, ns, checkpoint.id, config.configurable?.checkpoint_id ?? null, json, ...serialized];
      this.db.run("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?)", ...row);
    });
    return configOf(thread, ns, checkpoint.id);
  }

  async putWrites(config: RunnableConfig, writes: PendingWrite[], taskId: string, taskPath = ""): Promise<void> {
    const place = [...placeOf(config), required(config, "checkpoint_id"), taskId];
    const rows = await Promise.all(
      writes.map(async ([channel, value], index) => ({
        index: WRITES_IDX_MAP[channel] ?? index,
        rest: [taskPath, channel, ...(await this.serde.dumpsTyped(value))],
      })),
    );
    await this.write(() => {
      for (const { index, rest } of rows) {
        // Errors, interrupts and resume values have fixed negative places, where the latest one counts.
        const conflict = index < 0 ? "REPLACE" : "IGNORE";
        this.db.run(`INSERT OR ${conflict} INTO writes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`, ...place, index, ...rest);
      }
    });
  }

  async deleteThread(threadId: string): Promise<void> {
    await this.write(() => deleteCheckpoints(this.db, threadId));
  }

  /** The fraction keeps apart the values of two branches from one checkpoint. */
  override getNextVersion(current: number | undefined): number {
    return Math.floor(current ?? 0) + 1 + Math.random();
  }

  #load({ type, value }: Serialized) {
    return this.serde.loadsTyped(type, new Uint8Array(value));
  }

  async #tupleOf({ thread_id, ns, id, parent_id, checkpoint: json }: CheckpointRow): Promise<CheckpointTuple> {
    const checkpoint: Checkpoint = { ...JSON.parse(json), channel_values: {} };
    for (const [channel, version] of Object.entries(checkpoint.channel_versions)) {
      const sql = "SELECT type, value FROM channels WHERE thread_id = ? AND ns = ? AND channel = ? AND version = ?";
      const [stored] = this.db.all<Serialized>(sql, thread_id, ns, channel, `${version}`);
      if (stored) checkpoint.channel_values[channel] = await this.#load(stored);
    }
    // Before format 4, LangGraph kept a step's sends among the parent's writes.
    if (checkpoint.v < 4 && parent_id) {
      const sends = (await this.#writesOf(thread_id, ns, parent_id)).filter(([, channel]) => channel === TASKS);
      const versions = Object.values(checkpoint.channel_versions);
      checkpoint.channel_values[TASKS] = sends.map(([, , value]) => value);
      checkpoint.channel_versions[TASKS] = versions.length > 0 ? maxChannelVersion(...versions) : 1;
    }
    return {
      config: configOf(thread_id, ns, id),
      checkpoint,
      parentConfig: parent_id ? configOf(thread_id, ns, parent_id) : undefined,
      pendingWrites: await this.#writesOf(thread_id, ns, id),
    };
  }

  #writesOf(thread: string, ns: string, id: string): Promise<CheckpointPendingWrite[]> {
    const sql = `SELECT task_id, channel, type, value FROM writes
                 WHERE thread_id = ? AND ns = ? AND checkpoint_id = ? ORDER BY task_path, task_id, idx`;
    const rows = this.db.all<Serialized & { task_id: string; channel: string }>(sql, thread, ns, id);
    return Promise.all(rows.map(async (row) => [row.task_id, row.channel, await this.#load(row)]));
  }
}

function configOf(thread_id: string, checkpoint_ns: string, checkpoint_id: string): RunnableConfig {
  return { configurable: { thread_id, checkpoint_ns, checkpoint_id } };
}

function placeOf(config: RunnableConfig): [thread: string, ns: string] {
  return [required(config, "thread_id"), config.configurable?.checkpoint_ns ?? ""];
}

function required({ configurable }: RunnableConfig, key: string): string {
  if (!configurable?.[key]) throw new Error(`A checkpoint cannot be written without configurable.${key}.`);
  return String(configurable[key]);
}
