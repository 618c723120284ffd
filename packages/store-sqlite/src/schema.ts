import { dirname } from "node:path";
import { BradkError } from "@bradk/core";
import { fromColumn, migrateCheckpoints, type SqlDialect, type SqlQuery, toColumn } from "@bradk/core/spi";
import type Libsql from "libsql";

/** "brdk", which marks the file as ours. */
const APPLICATION_ID = 0x6272646b;

/** How the shared SQL is written for these tables. */
export const DIALECT: SqlDialect = {
  toKey: toColumn,
  fromKey: fromColumn,
  usingIndex: (name) => `INDEXED BY ${name}`,
  listItems: "SELECT value FROM json_each($1)",
  copyMemory: "UPDATE OR IGNORE memories SET conversation = $2 WHERE conversation = $1",
  clearConversation: "DELETE FROM memories WHERE conversation = $1",
  format1: {
    checkpoints: "SELECT *, CAST(value AS TEXT) AS metadata FROM checkpoints",
    channels: "SELECT * FROM channels",
    writes: "SELECT * FROM writes",
  },
};

/** SQLite takes $1 for a name, and ?1 for the first parameter. */
export const numbered = (sql: string): string => sql.replaceAll("$", "?");

/** Runs the SQL that both stores share, for work that is done once. The caller names the columns that it selects. */
export const queryOn =
  (db: Libsql.Database): SqlQuery =>
  async (sql, values = []) =>
    db.prepare(numbered(sql)).all(values) as never[];

/** Only ever append: a file's `user_version` is how many of these it has had. */
const MIGRATIONS = [
  `CREATE TABLE conversations (id TEXT PRIMARY KEY, owner TEXT NOT NULL, updated_at INTEGER NOT NULL) WITHOUT ROWID;
   CREATE INDEX conversations_idle ON conversations (updated_at);
   CREATE TABLE memories (context_id TEXT PRIMARY KEY, value TEXT NOT NULL);

   CREATE TABLE tasks (
     seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, context_id TEXT NOT NULL, owner TEXT NOT NULL,
     state TEXT NOT NULL, ended INTEGER NOT NULL, updated_at INTEGER NOT NULL, due_at INTEGER, body TEXT NOT NULL);
   CREATE INDEX tasks_conversation ON tasks (context_id, ended);
   CREATE INDEX tasks_owner ON tasks (owner, updated_at, id, state);
   CREATE INDEX tasks_open ON tasks (state) WHERE ended = 0;
   CREATE INDEX tasks_ended ON tasks (updated_at) WHERE ended = 1;
   CREATE INDEX tasks_due ON tasks (due_at) WHERE due_at IS NOT NULL;

   CREATE TABLE receipts (
     owner TEXT NOT NULL, message_id TEXT NOT NULL, digest TEXT NOT NULL,
     task_id TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE, PRIMARY KEY (owner, message_id)) WITHOUT ROWID;
   CREATE INDEX receipts_task ON receipts (task_id);
   CREATE TABLE steps (task_id TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (task_id, key));

   CREATE TABLE checkpoints (
     thread_id TEXT NOT NULL, ns TEXT NOT NULL, id TEXT NOT NULL, parent_id TEXT, checkpoint TEXT NOT NULL,
     type TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (thread_id, ns, id));
   CREATE TABLE channels (
     thread_id TEXT NOT NULL, ns TEXT NOT NULL, channel TEXT NOT NULL, version TEXT NOT NULL,
     type TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (thread_id, ns, channel, version));
   CREATE TABLE writes (
     thread_id TEXT NOT NULL, ns TEXT NOT NULL, checkpoint_id TEXT NOT NULL, task_id TEXT NOT NULL,
     idx INTEGER NOT NULL, task_path TEXT NOT NULL, channel TEXT NOT NULL, type TEXT NOT NULL, value BLOB NOT NULL,
     PRIMARY KEY (thread_id, ns, checkpoint_id, task_id, idx));

   CREATE TABLE probe (id INTEGER PRIMARY KEY, value BLOB NOT NULL);`,

  `-- A conversation's id becomes its conversationKey. One that a caller had is unassigned until Store.reassign moves it.
   ALTER TABLE tasks RENAME COLUMN context_id TO conversation;
   ALTER TABLE memories RENAME COLUMN context_id TO conversation;
   ALTER TABLE conversations ADD COLUMN inherited INTEGER NOT NULL DEFAULT 0;
   ALTER TABLE conversations ADD COLUMN unassigned INTEGER NOT NULL DEFAULT 0;
   UPDATE tasks SET conversation = owner || char(10) || conversation WHERE owner <> '';
   UPDATE memories SET conversation = c.owner || char(10) || c.id FROM conversations c
     WHERE c.id = conversation AND c.owner <> '';
   UPDATE conversations SET id = owner || char(10) || id, inherited = 1, unassigned = 1 WHERE owner <> '';
   CREATE INDEX conversations_unassigned ON conversations (id) WHERE unassigned;
   DROP INDEX tasks_open; CREATE INDEX tasks_open ON tasks (state, owner) WHERE NOT ended;
   DROP INDEX tasks_ended; CREATE INDEX tasks_ended ON tasks (updated_at) WHERE ended;
   DROP TABLE checkpoints; DROP TABLE channels; DROP TABLE writes;

   ALTER TABLE tasks ADD COLUMN wake_at INTEGER;
   ALTER TABLE tasks ADD COLUMN inbox TEXT;
   UPDATE tasks SET inbox = owner WHERE state IN ('input-required', 'auth-required');
   CREATE INDEX tasks_wake ON tasks (wake_at) WHERE wake_at IS NOT NULL;
   CREATE INDEX tasks_inbox ON tasks (inbox, updated_at, id) WHERE inbox IS NOT NULL;
   CREATE TABLE spending (
     owner TEXT PRIMARY KEY, tokens REAL NOT NULL, cost REAL NOT NULL, resets_at INTEGER NOT NULL) WITHOUT ROWID;
   CREATE TABLE items (
     space TEXT NOT NULL, key TEXT NOT NULL, owner TEXT, person TEXT, expires_at INTEGER, body TEXT NOT NULL,
     PRIMARY KEY (space, key));
   CREATE INDEX items_owner ON items (owner) WHERE owner IS NOT NULL;
   CREATE INDEX items_person ON items (person) WHERE person IS NOT NULL;
   CREATE INDEX items_expiring ON items (expires_at) WHERE expires_at IS NOT NULL;

   -- A holder is named by holderKey.
   CREATE TABLE pieces (hash TEXT PRIMARY KEY, value TEXT NOT NULL);
   CREATE TABLE piece_holders (holder TEXT, hash TEXT, PRIMARY KEY (holder, hash)) WITHOUT ROWID;
   CREATE INDEX piece_holders_hash ON piece_holders (hash);
   CREATE TRIGGER piece_released AFTER DELETE ON piece_holders BEGIN
     DELETE FROM pieces WHERE hash = old.hash AND NOT EXISTS (SELECT 1 FROM piece_holders WHERE hash = old.hash); END;
   CREATE TRIGGER task_removed AFTER DELETE ON tasks BEGIN
     DELETE FROM steps WHERE task_id = old.id;
     DELETE FROM piece_holders WHERE holder IN ('task ' || old.id, 'steps ' || old.id, 'checkpoints ' || old.id); END;
   CREATE TRIGGER memory_removed AFTER DELETE ON memories BEGIN
     DELETE FROM piece_holders WHERE holder = 'conversation ' || old.conversation; END;
   CREATE TRIGGER memory_moved AFTER UPDATE OF conversation ON memories BEGIN
     UPDATE piece_holders SET holder = 'conversation ' || new.conversation
       WHERE holder = 'conversation ' || old.conversation; END;`,
];

/** The file's format version. It only reads, and throws for a file that this release must not touch. */
export function versionOf(db: Libsql.Database, path: string): number {
  const sql = `SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)
               FROM pragma_user_version, pragma_application_id`;
  // The row is as selected.
  const [[version, application, tables]] = db.prepare(sql).raw().all() as [[number, number, number]];
  if (application !== APPLICATION_ID && tables > 0) throw foreignFileError(path);
  if (version <= MIGRATIONS.length) return version;
  throw new BradkError(
    "store_incompatible",
    `${path} has format ${version}, and this @bradk/store-sqlite knows up to ${MIGRATIONS.length}. ` +
      "It was left untouched. Upgrade the package, or use another file.",
  );
}

/** The error for a file that holds something else. */
export function foreignFileError(path: string): BradkError {
  return new BradkError(
    "store_incompatible",
    `${path} is not a bradk database. It was left untouched. Use another file.`,
  );
}

/** Brings a file from `version` up to date, all at once or not at all. */
export async function migrate(db: Libsql.Database, version: number, path: string): Promise<void> {
  if (version === MIGRATIONS.length) return;
  // libsql would keep a copy of the whole file in memory, and in a container only this folder may be writable.
  db.exec(`PRAGMA temp_store = FILE; PRAGMA temp_store_directory = '${dirname(path).replaceAll("'", "''")}'`);
  // Format 1 left deleted text in the file's free space.
  if (version === 1) db.exec("VACUUM");
  db.exec("BEGIN IMMEDIATE");
  if (version === 1) await migrateCheckpoints(queryOn(db), DIALECT);
  db.exec(`${MIGRATIONS.slice(version).join("\n")}
           PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${MIGRATIONS.length}; COMMIT`);
  db.exec("PRAGMA temp_store = DEFAULT; PRAGMA temp_store_directory = ''");
}
