import type { CheckpointMetadata } from "@langchain/langgraph-checkpoint";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import type pg from "pg";
import type { Database, Query } from "./database.js";

/** Runs `work` in a transaction that commits only if the lease is current. */
export type FencedWrite = (work: (query: Query) => void) => Promise<void>;

/** The little of a pool that `PostgresSaver` uses. Reads go to `read`, and a client's statements to `client()`. */
export function asPool(read: Query, client: () => Query = () => read): pg.Pool {
  const driver = (query: Query) => ({
    query: async (sql: string, values?: unknown[]) => ({ rows: await query(sql, values) }),
    release() {},
  });
  // The saver's version is pinned, and the contract tests run it on this.
  return { ...driver(read), connect: async () => driver(client()) } as unknown as pg.Pool;
}

/**
 * LangGraph's checkpointer, which writes unconditionally, behind a lease. Each of its transactions is collected, and
 * then sent in one piece behind the fence.
 */
export class LeaseSaver extends PostgresSaver {
  constructor(db: Database, write: FencedWrite) {
    const collector = (): Query => {
      const statements: Parameters<Query>[] = [];
      return async (sql, values) => {
        if (sql === "COMMIT") {
          await write((query) => {
            for (const statement of statements) query(...statement);
          });
        } else if (sql !== "BEGIN" && sql !== "ROLLBACK") statements.push([sql, values]);
        return [];
      };
    };
    super(asPool(db.query, collector), undefined, { schema: db.options.schema });
  }

  /** Metadata is stored as jsonb, which refuses a NUL and a lone surrogate. It only describes, so they are replaced. */
  protected override async _dumpMetadata(metadata: CheckpointMetadata): Promise<unknown> {
    const json = JSON.stringify(await super._dumpMetadata(metadata));
    return JSON.parse(json.replace(/\\\\|\\u(?:0000|d[89a-f]..)/g, (found) => (found === "\\\\" ? found : "\ufffd")));
  }
}
