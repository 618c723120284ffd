// Throwaway databases, measured from outside, so that no figure depends on how a store lays out its data.
import { randomBytes } from "node:crypto";
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

export const POSTGRES_URL = process.env.BRADK_TEST_DATABASE_URL;

function memory() {
  return { persistence: { type: "memory" }, [Symbol.dispose]() {} };
}

function sqlite(parent) {
  const directory = mkdtempSync(join(parent, "sqlite-"));
  return {
    persistence: { type: "sqlite", url: join(directory, "agent.db") },
    size: () => readdirSync(directory).reduce((sum, file) => sum + statSync(join(directory, file)).size, 0),
    written: ({ fileBytes }) => fileBytes,
    [Symbol.dispose]: () => rmSync(directory, { recursive: true }),
  };
}

async function connect() {
  const { Client } = createRequire(new URL("../../packages/store-postgres/", import.meta.url))("pg");
  const client = new Client(POSTGRES_URL);
  await client.connect();
  return client;
}

export async function readPostgresVersion() {
  const client = await connect();
  const { rows } = await client.query("SHOW server_version");
  await client.end();
  return rows[0].server_version.split(" ")[0];
}

async function postgres() {
  const client = await connect();
  const schema = `bench_${randomBytes(6).toString("hex")}`;
  const number = async (sql) => Number((await client.query(sql)).rows[0].value);
  return {
    persistence: { type: "postgres", url: POSTGRES_URL, schema },
    size: () =>
      number(`SELECT sum(pg_total_relation_size(oid)) AS value FROM pg_class
              WHERE relnamespace = '${schema}'::regnamespace AND relkind = 'r'`),
    written: () => number("SELECT pg_current_wal_lsn() - '0/0' AS value"),
    rowsRead: () =>
      number(`SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE schemaname = '${schema}')
                   + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE schemaname = '${schema}') AS value`),
    async [Symbol.asyncDispose]() {
      await client.query(`DROP SCHEMA IF EXISTS ${schema} CASCADE`);
      await client.end();
    },
  };
}

/**
 * A new database for `store`, with any files under `directory`. `persistence` is its config. A durable one has `size()`,
 * in bytes, and `written(usage)`, a running count of the bytes that the agent with that usage has written.
 * Postgres has `rowsRead()`, a running count of the rows and index entries that its server has read.
 */
export const createDatabase = async (store, directory) => ({ memory, sqlite, postgres })[store](directory);
