import { createHash } from "node:crypto";
import { fromColumn, type SqlDialect, toColumn } from "@bradk/core/spi";

/** Text as an index holds it, where room is short. No escaped text starts with a quote, so a hash is never taken for one. */
export function toKey(text: string): string {
  const column = toColumn(text);
  return column.length <= 256 ? column : `"${createHash("sha256").update(column).digest("hex")}`;
}

/** How the shared SQL is written for these tables. */
export const DIALECT: SqlDialect = {
  toKey,
  fromKey: (key) => (key.startsWith('"') ? undefined : fromColumn(key)),
  usingIndex: () => "",
  listItems: "SELECT json_array_elements_text($1)",
  copyMemory: `WITH copied AS (UPDATE conversations SET memory = (SELECT memory FROM conversations WHERE id = $1)
                 WHERE id = $2 AND memory IS NULL RETURNING id)
               UPDATE piece_holders SET holder = 'conversation ' || id FROM copied WHERE holder = 'conversation ' || $1`,
  clearConversation: "UPDATE conversations SET memory = NULL, job_id = NULL, turn = NULL WHERE id = $1",
  format1: {
    checkpoints: `SELECT thread_id, checkpoint_ns AS ns, checkpoint_id AS id, parent_checkpoint_id AS parent_id,
                    checkpoint::text, metadata::text FROM checkpoints`,
    channels: "SELECT thread_id, checkpoint_ns AS ns, channel, version, type, blob AS value FROM checkpoint_blobs",
    writes: `SELECT thread_id, checkpoint_ns AS ns, checkpoint_id, task_path, task_id, idx, channel, type, blob AS value
             FROM checkpoint_writes`,
  },
};
