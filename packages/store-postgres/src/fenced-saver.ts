import type { CheckpointMetadata } from "@langchain/langgraph-checkpoint";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import type pg from "pg";
import type { Query } from "./database.js";

/** Runs `work` in a transaction, or refuses to. */
type Write = (work: (query: Query) => void) => Promise<void>;

/** A pool for `PostgresSaver`, which reads on `query`, and takes a client for each write and to set up its tables. */
export function asPool(query: Query, connect = () => query): pg.Pool {
  const clientOn = (query: Query) => ({
    query: async (sql: string, values?: unknown[]) => ({ rows: await query(sql, values) }),
    release() {},
  });
  // The saver uses no more of a pool, and would throw if it did.
  return { ...clientOn(query), connect: async () => clientOn(connect()) } as unknown as pg.Pool;
}

/** Collects the statements of one transaction, and at its COMMIT sends them together through `write`. */
function deferredTo(write: Write): Query {
  const statements: Parameters<Query>[] = [];
  const sendAll = (query: Query) => {
    for (const statement of statements) query(...statement);
  };
  return async (sql, values) => {
    if (sql === "COMMIT") await write(sendAll);
    else if (sql !== "BEGIN" && sql !== "ROLLBACK") statements.push([sql, values]);
    return [];
  };
}

/** LangGraph's checkpointer. By itself it would commit whoever holds the lease, so its writes go through `write`. */
export class FencedSaver extends PostgresSaver {
  constructor(schema: string, read: Query, write: Write) {
    const pool = asPool(read, () => deferredTo(write));
    super(pool, undefined, { schema });
  }

  /** jsonb refuses a NUL and a lone surrogate. Metadata only describes a checkpoint, so they are replaced. */
  protected override async _dumpMetadata(metadata: CheckpointMetadata): Promise<string> {
    const json = JSON.stringify(await super._dumpMetadata(metadata));
    return json.replace(/\\\\|\\u(?:0000|d[89a-f]..)/g, (found) => (found === "\\\\" ? found : "\ufffd"));
  }
}
