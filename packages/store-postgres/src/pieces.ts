// A write may rely on a piece that nobody holds just then, so retention removes pieces only between such writes.
import { type Holder, type PieceChange, toColumn } from "@bradk/core/spi";
import type { Database, Query } from "./database.js";

const LOCK = "hashtextextended('bradk pieces ' || current_schema, 0)";
const BATCH = 500;

/** Makes these changes in the caller's transaction. `keyOf` names a holder. */
export function changePieces(query: Query, changes: readonly PieceChange[], keyOf: (holder: Holder) => string): void {
  const added = new Map(changes.flatMap(({ add }) => [...add]));
  if (added.size > 0) {
    query(`SELECT pg_advisory_xact_lock_shared(${LOCK})`);
    // In one order, or two writes of the same new pieces could wait for each other.
    const insert = "INSERT INTO pieces SELECT * FROM unnest($1::text[], $2::text[]) ORDER BY 1 ON CONFLICT DO NOTHING";
    query(insert, [[...added.keys()], [...added.values()].map(toColumn)]);
  }
  const sql = `WITH released AS (DELETE FROM piece_holders WHERE holder = $1 AND hash = ANY($3))
    INSERT INTO piece_holders SELECT $1, unnest($2::text[]) ON CONFLICT DO NOTHING`;
  for (const { holder, add, release = [] } of changes)
    if (add.size + release.length > 0) query(sql, [keyOf(holder), [...add.keys()], release]);
}

/** Removes the pieces that nobody holds any more. */
export async function prunePieces(db: Database): Promise<void> {
  const sql = `WITH released AS (
      DELETE FROM released_pieces WHERE ctid = ANY(ARRAY(SELECT ctid FROM released_pieces LIMIT ${BATCH})) RETURNING hash)
    DELETE FROM pieces p USING released r
      WHERE p.hash = r.hash AND NOT EXISTS (SELECT FROM piece_holders WHERE hash = p.hash)`;
  while ((await db.query("SELECT FROM released_pieces LIMIT 1")).length > 0) {
    await db.transaction((query) => {
      query(`SELECT pg_advisory_xact_lock(${LOCK})`);
      query(sql);
    });
  }
}
