import type { RunnableConfig } from "@langchain/core/runnables";
import type { ChannelVersions, Checkpoint, CheckpointMetadata, PendingWrite } from "@langchain/langgraph-checkpoint";
import { WRITES_IDX_MAP } from "@langchain/langgraph-checkpoint";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import type pg from "pg";
import type { Query } from "./database.js";

/** A pool on which `PostgresSaver` reads and sets up its tables. It passes each statement on as it is. */
export function asPool(query: Query): pg.Pool {
  const client = {
    query: async (sql: string, values?: unknown[]) => ({ rows: await query(sql, values) }),
    release() {},
  };
  // The saver uses no more of a pool, and would throw if it did.
  return { ...client, connect: async () => client } as unknown as pg.Pool;
}

/** Removes a thread's checkpoints, inside a transaction. */
export function deleteCheckpoints(query: Query, threadId: string): void {
  const from = (table: string) => `DELETE FROM ${table} WHERE thread_id = $1`;
  query(`WITH b AS (${from("checkpoint_blobs")}), w AS (${from("checkpoint_writes")}) ${from("checkpoints")}`, [
    threadId,
  ]);
}

const PUT_BLOB = `INSERT INTO checkpoint_blobs (thread_id, checkpoint_ns, channel, version, type, blob)
  VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`;
const PUT_CHECKPOINT = `INSERT INTO checkpoints
  (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata) VALUES ($1, $2, $3, $4, $5, $6)
  ON CONFLICT ON CONSTRAINT checkpoints_pkey DO UPDATE SET checkpoint = $5, metadata = $6`;
const PUT_WRITE = `INSERT INTO checkpoint_writes
  (thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, blob)
  VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT ON CONSTRAINT checkpoint_writes_pkey`;

/**
 * LangGraph's checkpointer, with writes of our own. LangGraph's would commit whoever holds the lease. These store the
 * same rows, in a transaction that checks it.
 */
export class FencedSaver extends PostgresSaver {
  constructor(
    schema: string,
    read: Query,
    /** Runs `work` in a transaction, or refuses to. */
    private readonly write: (work: (query: Query) => void) => Promise<void>,
  ) {
    super(asPool(read), undefined, { schema });
  }

  override async put(config: RunnableConfig, saved: Checkpoint, about: CheckpointMetadata, versions: ChannelVersions) {
    const { thread_id, checkpoint_ns = "", checkpoint_id: parentId } = config.configurable ?? {};
    const checkpoint = this._dumpCheckpoint(saved);
    const [blobs, metadata] = await Promise.all([
      this._dumpBlobs(thread_id, checkpoint_ns, saved.channel_values, versions),
      this._dumpMetadata(about).then(asJsonb),
    ]);
    await this.write((query) => {
      for (const blob of blobs) query(PUT_BLOB, blob);
      query(PUT_CHECKPOINT, [thread_id, checkpoint_ns, saved.id, parentId, checkpoint, metadata]);
    });
    return { configurable: { thread_id, checkpoint_ns, checkpoint_id: saved.id } };
  }

  override async putWrites(config: RunnableConfig, writes: PendingWrite[], taskId: string, taskPath?: string) {
    const { thread_id, checkpoint_ns, checkpoint_id } = config.configurable ?? {};
    const rows = await this._dumpWrites(thread_id, checkpoint_ns, checkpoint_id, taskId, writes, taskPath);
    // Errors, interrupts and resume values have fixed places, where the latest one counts.
    const replaces = writes.every(([channel]) => channel in WRITES_IDX_MAP);
    const sql = `${PUT_WRITE} DO ${replaces ? "UPDATE SET channel = $7, type = $8, blob = $9" : "NOTHING"}`;
    await this.write((query) => {
      for (const row of rows) query(sql, row);
    });
  }

  override async deleteThread(threadId: string): Promise<void> {
    await this.write((query) => deleteCheckpoints(query, threadId));
  }
}

/** jsonb refuses a NUL and a lone surrogate. Metadata only describes a checkpoint, so they are replaced. */
const asJsonb = (metadata: unknown): string =>
  JSON.stringify(metadata).replace(/\\\\|\\u(?:0000|d[89a-f]..)/g, (found) => (found === "\\\\" ? found : "\ufffd"));
