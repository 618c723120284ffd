import { BradkError } from "@bradk/core";
import { messageOf } from "@bradk/core/spi";
import pg from "pg";

/** The SQLSTATEs that our functions raise. */
export const LEASE_LOST = "BK001";
export const TASK_ENDED = "BK002";
export const TASK_CHANGED = "BK003";

/** Connection, login, rollback, resources, operator and system faults; a read-only server; a timeout. */
const TRANSIENT = /^(08|28|3D|40|53|57|58|25006|25P03|55P03)/;

/** What the driver threw, as the error that the store's callers expect. */
export function storeError(error: unknown): Error {
  if (BradkError.is(error)) return error;
  const cause = plainCause(error);
  if (error instanceof pg.DatabaseError) {
    if (error.code === LEASE_LOST)
      return new BradkError("lease_lost", "Another process has taken the task over.", { cause });
    if (error.code === TASK_ENDED) return new BradkError("lease_lost", "The task has ended.", { cause });
    if (error.constraint === "receipts_pkey")
      return new BradkError("duplicate_message", "That message was already taken.");
    if (!TRANSIENT.test(error.code ?? "")) return cause;
  }
  return new BradkError("store_unavailable", "The task database is unavailable. Try again later.", { cause });
}

/** The SQLSTATE or system code behind an error from `storeError`. */
export function codeOf(error: unknown): string {
  const cause = BradkError.is(error) ? error.cause : error;
  return cause instanceof Error && "code" in cause ? String(cause.code) : "";
}

/** The driver's errors can hold the client, with its password, and the rows that were refused. */
function plainCause(error: unknown): Error {
  const first = error instanceof AggregateError ? error.errors[0] : error;
  return Object.assign(new Error(messageOf(first)), { code: codeOf(first) });
}

/** Why the store could not be opened, for whoever runs it. */
export function cannotOpen(address: string, error: unknown): BradkError {
  if (BradkError.is(error) && ["store_incompatible", "store_locked", "invalid_config"].includes(error.code))
    return error;
  const cause = BradkError.is(error) ? (error.cause ?? error) : plainCause(error);
  const problem = `Postgres at ${address} could not be used: ${messageOf(cause)}.`;
  if (/^(28|3D|42501)/.test(codeOf(cause))) {
    const fix = "Check the user, password and database in the URL, and that the user may create a schema.";
    return new BradkError("invalid_config", `${problem} ${fix}`, { cause });
  }
  return new BradkError("store_unavailable", `${problem} Check the URL, and that the server is up.`, { cause });
}
