import { randomUUID } from "node:crypto";
import { BradkError } from "@bradk/core";
import pg from "pg";
import { codeOf, storeError } from "./errors.js";

/** Runs a statement and returns its rows. */
export type Query = <Row = unknown>(sql: string, values?: unknown[]) => Promise<Row[]>;

/** Options of `PostgresStore`. */
export interface PostgresStoreOptions {
  /** `postgres://user:password@host:5432/database`, for Postgres 14 or later. */
  url: string;
  /**
   * Holds this agent's tables. Its replicas share it, and no other agent may. The default is made from the name on the
   * agent's card, so set it before you rename the agent.
   */
  schema?: string;
  /** Connections for tasks; one more carries the heartbeat. The default is 10. */
  poolSize?: number;
  /** How long a replica may be silent before others take its tasks. Give every replica the same. The default is 10 s. */
  takeoverMs?: number;
}

/** The options with their defaults. */
export type DatabaseOptions = Required<PostgresStoreOptions>;

const STATEMENT_TIMEOUT_MS = 15_000;
const DISK_FULL = "53100";
const READ_ONLY = "25006";

/** `host:port/database`, for messages. It throws for a URL whose password could be taken for one of those. */
export function addressOf(url: string): string {
  try {
    if (!/^postgres(ql)?:\/\/[^/?#]*([/?][^@#]*)?$/.test(url)) throw new TypeError("Invalid URL");
    const { host, port, database } = new pg.Client({ connectionString: url });
    return `${host}:${port}/${database}`;
  } catch (error) {
    const problem =
      error instanceof Error && "path" in error ? `names a file that cannot be read, ${error.path}` : "is not valid";
    const fix =
      "Write it as postgres://user:password@host:5432/database, and percent-encode any @ / ? # or % in its parts.";
    throw new BradkError("invalid_config", `The Postgres URL ${problem}. ${fix}`);
  }
}

/** One process's connections. Statements are pipelined, so most transactions take one or two round trips. */
export class Database {
  /** The `application_name` of these connections, by which a successor finds and ends them. */
  readonly session = `bradk ${randomUUID()}`;
  readonly #pool: pg.Pool;
  /** Whether a write has found the disk full, and no large probe has succeeded since. */
  #diskWasFull = false;
  readonly #names = new Map<string, string>();

  constructor(readonly options: DatabaseOptions) {
    this.#pool = new pg.Pool({
      ...this.#config(10_000, STATEMENT_TIMEOUT_MS + 5000),
      max: options.poolSize,
      onConnect: (client) => this.#prepare(client),
    });
    this.#pool.on("error", () => {}); // an idle connection broke, and the pool has dropped it
  }

  readonly query: Query = async (sql, values) => {
    try {
      return (await this.#pool.query(this.#statement(sql, values))).rows;
    } catch (error) {
      throw this.#failure(error);
    }
  };

  /**
   * Runs `work` in a transaction. It need only await the statements whose rows it reads: the others go out together
   * with the next one or with the commit, and any of them fails the whole.
   */
  async transaction<T>(work: (query: Query) => T | Promise<T>): Promise<T> {
    const client = await this.#pool.connect().catch((error) => Promise.reject(this.#failure(error)));
    const sent: Promise<unknown>[] = [];
    let failure: Error | undefined;
    const query: Query = (sql, values) => {
      const { stream } = client.connection;
      stream.cork();
      process.nextTick(() => stream.uncork());
      const rows = client.query(this.#statement(sql, values)).then(
        (result) => result.rows,
        (error) => {
          // The statements behind the first failure only say that the transaction is aborted.
          failure ??= this.#failure(error);
          throw failure;
        },
      );
      sent.push(rows.catch(() => {}));
      return rows;
    };
    let broken = false;
    try {
      query("BEGIN");
      const result = await work(query);
      query("COMMIT");
      await Promise.all(sent);
      if (failure) throw failure;
      return result;
    } catch (error) {
      // After a failover this session may be on a standby for good, while a new one would reach the primary.
      broken = codeOf(failure) === READ_ONLY;
      await client.query("ROLLBACK").catch(() => {
        broken = true;
      });
      throw error;
    } finally {
      client.release(broken);
    }
  }

  /** Resolves if the database can be written to. After a full disk, room for one small row is not proof enough. */
  async probe(): Promise<void> {
    const kilobytes = this.#diskWasFull ? 256 : 0;
    await this.transaction((query) => {
      query("INSERT INTO probe SELECT repeat('x', 1000) FROM generate_series(0, $1)", [kilobytes]);
      query("DELETE FROM probe");
    });
    if (kilobytes > 0) this.#diskWasFull = false;
  }

  /** A connection outside the pool, on which connecting and each statement may take `timeoutMs`. */
  async connect(timeoutMs: number): Promise<pg.Client> {
    const client = new pg.Client(this.#config(timeoutMs, timeoutMs));
    try {
      await client.connect();
      await this.#prepare(client);
      return client;
    } catch (error) {
      client.connection.stream.destroy();
      throw storeError(error);
    }
  }

  async close(): Promise<void> {
    await this.#pool.end();
  }

  /** One with parameters gets a name, so that each connection parses and plans it once. */
  #statement(text: string, values?: unknown[]): pg.QueryConfig {
    if (!values?.length) return { text };
    if (!this.#names.has(text)) this.#names.set(text, `bradk_${this.#names.size}`);
    return { text, values, name: this.#names.get(text) };
  }

  #config(connectionTimeoutMillis: number, query_timeout: number): pg.ClientConfig {
    return {
      connectionString: this.options.url,
      pipeline: true,
      keepAlive: true,
      connectionTimeoutMillis,
      query_timeout,
    };
  }

  async #prepare(client: pg.ClientBase): Promise<void> {
    client.on("error", () => {}); // its statements fail too, and report it
    const { schema, takeoverMs } = this.options;
    // The fence relies on each statement seeing what was committed before it. The idle timeout ends a transaction
    // whose process froze, so that its locks are gone before its successor needs them.
    await client.query(`SET search_path = "${schema}"; SET application_name = '${this.session}';
      SET default_transaction_isolation = 'read committed'; SET statement_timeout = ${STATEMENT_TIMEOUT_MS};
      SET idle_in_transaction_session_timeout = ${Math.ceil(Math.max(takeoverMs / 2, 2000))}`);
  }

  #failure(error: unknown): Error {
    if (codeOf(error) === DISK_FULL) this.#diskWasFull = true;
    return storeError(error);
  }
}
