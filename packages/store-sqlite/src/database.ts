import { setMaxListeners } from "node:events";
import { closeSync, existsSync, mkdirSync, openSync, realpathSync } from "node:fs";
import { dirname } from "node:path";
import { BradkError } from "@bradk/core";
import { messageOf, type SqlQuery } from "@bradk/core/spi";
import Libsql from "libsql";
import { foreignFileError, migrate, numbered, versionOf } from "./schema.js";

/** What a statement can be given. */
export type Parameter = string | number | Uint8Array | null;

interface Write {
  work(): unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** SQLite's result codes for faults that may pass: BUSY, LOCKED, NOMEM, READONLY, IOERR, FULL and CANTOPEN. */
const TRANSIENT = new Set([5, 6, 7, 8, 10, 13, 14]);
const [BUSY, NOT_A_DATABASE] = [5, 26];
const resultCode = (error: unknown) =>
  error instanceof Object && "rawCode" in error ? Number(error.rawCode) & 0xff : 0;

/** One SQLite file, held by this process alone. The writes of one turn of the event loop share a commit. */
export class Database {
  readonly #statements = new Map<string, Libsql.Statement>();
  readonly #closing = new AbortController();
  /** Aborts when the file is closed. Every lease listens to it. */
  readonly closed: AbortSignal = this.#closing.signal;
  /** Called when writes that had run were not committed. */
  onRollback = () => {};
  #writes: Write[] = [];
  #diskWasFull = false;
  #hasChanged = false;

  private constructor(
    private readonly db: Libsql.Database,
    private readonly lock: Libsql.Database,
  ) {
    setMaxListeners(0, this.closed);
    this.checkpoint();
  }

  /** Takes the file, which is created if it is missing, and migrates it. */
  static async open(path: string): Promise<Database> {
    const opened: Libsql.Database[] = [];
    const connect = (file: string) => {
      // Tasks hold what users said, so a new file is private. Closing an old one would drop this process's locks on it.
      if (!existsSync(file)) closeSync(openSync(file, "a", 0o600));
      const db = new Libsql(realpathSync(file));
      opened.push(db);
      return db;
    };
    try {
      mkdirSync(dirname(path), { recursive: true });
      const db = connect(path);
      // The system drops this lock when the process dies. It is on a file of its own so that backups can read the data.
      const lock = connect(`${realpathSync(path)}-lock`);
      lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
      const version = versionOf(db, path);
      db.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
               PRAGMA secure_delete = ON; PRAGMA journal_size_limit = ${16 * 1024 * 1024}`);
      // A page that many commits change is then read once, and copied from the log to the file less often.
      db.exec("PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 3000");
      await migrate(db, version, path);
      return new Database(db, lock);
    } catch (error) {
      for (const db of opened) db.close();
      throw cannotOpen(path, error);
    }
  }

  /** The rows of a query. */
  all<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    // The caller names the columns that it selects.
    return this.#use(sql, (statement) => statement.all(parameters)) as Row[];
  }

  /** As `all`, for the SQL that both stores share. */
  readonly query: SqlQuery = async (sql, values = []) => this.all(numbered(sql), ...values);

  /** Runs a statement, inside `write`. Returns how many rows it changed. */
  run(sql: string, ...parameters: Parameter[]): number {
    this.#hasChanged = true;
    return this.#use(sql, (statement) => statement.run(parameters).changes);
  }

  /** Runs `work` atomically, and resolves when what it wrote is on the disk. */
  write<T>(work: () => T): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#writes.push({ work, resolve, reject }) === 1) setImmediate(() => this.#commit());
    });
  }

  /** Resolves if the file can be written to. After a failed write, room for one page is not proof enough. */
  async probe(): Promise<void> {
    const bytes = this.#diskWasFull ? 256 * 1024 : 8;
    await this.write(() => this.run("INSERT OR REPLACE INTO probe VALUES (1, randomblob(?))", bytes));
    if (bytes > 8) this.#diskWasFull = false;
  }

  close(): void {
    if (this.closed.aborted) return;
    this.#commit();
    this.#closing.abort(new BradkError("lease_lost", "The task store was closed."));
    this.checkpoint();
    this.#statements.clear();
    this.db.close();
    this.lock.close();
  }

  #commit(): void {
    const writes = this.#writes;
    this.#writes = [];
    if (writes.length === 0) return;
    try {
      this.run("BEGIN IMMEDIATE");
      const outcomes = writes.map((write) => this.#attempt(write));
      this.run("COMMIT");
      for (const settle of outcomes) settle();
    } catch (error) {
      this.onRollback();
      for (const { reject } of writes) reject(error);
      if (this.closed.aborted) return;
      this.#diskWasFull = true;
      // A statement that failed is not reset by libsql, and would hold on to the transaction.
      this.#statements.clear();
      this.#tryTo("ROLLBACK");
      this.checkpoint();
    }
  }

  /** Returns what to do once the transaction is committed. A write may refuse by itself only before it changes a row. */
  #attempt({ work, resolve, reject }: Write): () => void {
    this.#hasChanged = false;
    try {
      const result = work();
      return () => resolve(result);
    } catch (error) {
      if (this.#hasChanged || !this.db.inTransaction || isDiskFault(error)) throw error;
      return () => reject(error);
    }
  }

  /** Moves the log into the main file, which frees its space, leaves that file complete, and erases what was deleted. */
  checkpoint(): void {
    this.#tryTo("PRAGMA wal_checkpoint(TRUNCATE)");
  }

  #tryTo(sql: string): void {
    try {
      this.db.exec(sql);
    } catch {
      // SQLite has rolled back by itself, or keeps the log for a later checkpoint.
    }
  }

  #use<T>(sql: string, use: (statement: Libsql.Statement) => T): T {
    if (this.closed.aborted) throw new BradkError("store_unavailable", "The task store is closed.");
    try {
      const statement = this.#statements.get(sql) ?? this.db.prepare(sql);
      this.#statements.set(sql, statement);
      return use(statement);
    } catch (cause) {
      if (!TRANSIENT.has(resultCode(cause))) throw cause;
      throw new BradkError("store_unavailable", `The task store failed (${messageOf(cause)}). Try again later.`, {
        cause,
      });
    }
  }
}

const isDiskFault = (error: unknown) => BradkError.is(error) && TRANSIENT.has(resultCode(error.cause));

/** Why the file could not be opened, for whoever runs the agent. */
export function cannotOpen(path: string, cause: unknown): BradkError {
  if (BradkError.is(cause)) return cause;
  if (resultCode(cause) === NOT_A_DATABASE) return foreignFileError(path);
  if (resultCode(cause) === BUSY) {
    const fix = "Stop that one, give this one a file of its own, or use Postgres for replicas.";
    return new BradkError("store_locked", `${path} is in use by another process. ${fix}`, { cause });
  }
  const fix = "Check that it is a file, that its folder can be written to, and that the disk has room.";
  return new BradkError("store_unavailable", `${path} could not be opened (${messageOf(cause)}). ${fix}`, { cause });
}
