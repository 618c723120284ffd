import { createHash } from "node:crypto";
import { BradkError } from "@bradk/core";
import { migrateCheckpoints } from "@bradk/core/spi";
import type { Database, DatabaseOptions, Query } from "./database.js";
import { installJobs } from "./jobs.js";
import { MIGRATIONS } from "./migrations.js";
import { DIALECT } from "./stored-key.js";

/** A migration may rewrite every task. */
const MIGRATION_TIMEOUT_MS = 1_800_000;

/** A schema of the agent's own: two agents that shared one would run each other's tasks. */
export function schemaFor(agent: string | undefined): string {
  if (agent === undefined) return "bradk";
  const words = agent.toLowerCase().match(/[a-z\d]+/g) ?? [];
  const hash = createHash("sha256").update(agent).digest("hex").slice(0, 8);
  return `${["bradk", ...words].join("_").slice(0, 41)}_${hash}`;
}

/** Brings the schema up to date. Replicas that start together take turns; one that is up to date changes nothing. */
export async function migrate(db: Database): Promise<void> {
  const { schema, takeoverMs } = db.options;
  if ((await versionOf(db.query, schema)) === MIGRATIONS.length) return;
  // pg-boss does not quote the schema's name.
  const reserved = "SELECT FROM pg_get_keywords() WHERE word = $1 AND catcode IN ('R', 'T')";
  if ((await db.query(reserved, [schema])).length > 0) {
    const problem = `"${schema}" cannot be the Postgres schema, since it is a reserved word of SQL.`;
    throw new BradkError("invalid_config", `${problem} Use another name, such as bradk_${schema}.`);
  }
  const client = await db.connect(MIGRATION_TIMEOUT_MS);
  const query: Query = async (sql, values) => (await client.query(sql, values)).rows;
  try {
    // The lock ends with the session, and the session ends if this process freezes.
    await query(`SET statement_timeout = 0; SET idle_session_timeout = ${Math.ceil(Math.max(takeoverMs, 10_000))}`);
    await query("SELECT pg_advisory_lock(hashtextextended($1, 0))", [`bradk ${schema}`]);
    const version = await versionOf(query, schema);
    if (version === MIGRATIONS.length) return;
    if (version) await refuseIfInUse(query, db.options, version);
    if (version === undefined) {
      await query(`CREATE SCHEMA IF NOT EXISTS "${schema}"; CREATE TABLE bradk_format AS SELECT 0 AS version`);
    }
    // This commits by itself, and goes on where an earlier try stopped.
    await installJobs(query, schema);
    await query("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '1min'");
    if (version === 1) await migrateCheckpoints(query, DIALECT);
    await query(`${MIGRATIONS.slice(version).join("\n")} UPDATE bradk_format SET version = ${MIGRATIONS.length}`);
    await query("COMMIT");
  } finally {
    await client.end();
  }
}

/** Replicas of an older release could not go on with their tasks in the new format. */
async function refuseIfInUse(query: Query, { schema, takeoverMs }: DatabaseOptions, version: number): Promise<void> {
  const sql = `SELECT FROM replicas WHERE died_at IS NULL AND seen_at > now() - $1 * interval '1 ms'
               AND session IN (SELECT application_name FROM pg_stat_activity)`;
  if ((await query(sql, [takeoverMs])).length === 0) return;
  throw new BradkError(
    "store_locked",
    `The Postgres schema "${schema}" has format ${version}, and replicas of an older release are still using it. ` +
      `It was left untouched. Stop them all, then start this release, which migrates it to format ${MIGRATIONS.length}.`,
  );
}

/** The schema's format, or undefined if it is new. It only reads, and throws for one that must not be touched. */
export async function versionOf(query: Query, schema: string): Promise<number | undefined> {
  const refuse = (problem: string, fix: string) =>
    new BradkError("store_incompatible", `The Postgres schema "${schema}" ${problem}. It was left untouched. ${fix}`);
  const sql = "SELECT tablename AS name FROM pg_tables WHERE schemaname = $1";
  const tables = await query<{ name: string }>(sql, [schema]);
  if (tables.length === 0) return undefined;
  if (!tables.some(({ name }) => name === "bradk_format")) {
    throw refuse("holds tables that are not bradk's", "Set persistence.schema to a schema of the agent's own.");
  }
  const [row] = await query<{ version: number }>(`SELECT version FROM "${schema}".bradk_format`);
  if (row && row.version <= MIGRATIONS.length) return row.version;
  throw refuse(
    `has format ${row?.version}, and this @bradk/store-postgres knows up to ${MIGRATIONS.length}`,
    "Upgrade the package, or use another schema.",
  );
}
