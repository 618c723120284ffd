import { randomUUID } from "node:crypto";
import { LONGEST_TIMER_MS } from "../net/signals.js";
import { pauseForCredential } from "../run/ambient-run.js";
import type { Job } from "../run/job.js";
import { type Caller, type Task, waitsOf } from "../run/task.js";
import { isRunnable, isWaiting } from "../store/store.js";
import type { RuntimeListener } from "./listener.js";
import type { Sender } from "./sender.js";

/** What a task records of its last message's sender. */
export type StoredSender = Pick<Task, "caller" | "byIdOnly" | "credentialId" | "withheldClaims">;

/** Secrets that no run has let go of by then, as when another replica ran the task, are forgotten. */
const KEPT_MS = 3_600_000;
/** As much as a token is still accepted after it has expired. */
const CLOCK_SKEW_MS = 5000;

/** The claims that say who issued a token, to whom, and for how long. */
const ABOUT_THE_TOKEN = new Set(["iss", "sub", "aud", "exp", "nbf", "iat", "azp", "client_id", "acr", "amr"]);
/** Those that say what its holder may do, also under a namespace, as `cognito:groups` and `https://x.com/roles` are. */
const ABOUT_RIGHTS =
  /(?:^|[/:])(?:scopes?|scp|roles?|groups|permissions|entitlements|(?:realm|resource)_access|tid|(?:tenant|org)(?:_id)?)$/;

/** The id under which a process holds the secrets of a task's sender, if there are any. */
export const secretsIdOf = (stored?: StoredSender): string => stored?.credentialId ?? stored?.withheldClaims?.id ?? "";

/**
 * Holds a sender's credential and personal claims while its task runs, sleeps or waits for someone else. Only an id is
 * stored, so a restart forgets them.
 */
export class SenderSecrets implements RuntimeListener {
  readonly #held = new Map<string, { credential?: string; caller?: Caller; timer: NodeJS.Timeout }>();

  /** A credential is kept only if something is to be sent it. */
  constructor(private readonly keepsCredentials: boolean) {}

  /** Takes the secrets, and returns the rest. A hook chooses its own claims, so only a JWT's are withheld. */
  hold({ caller, method, byIdOnly, credential: given }: Sender): StoredSender {
    const credential = this.keepsCredentials ? given : undefined;
    const isPersonal = (name: string) => !ABOUT_THE_TOKEN.has(name) && !ABOUT_RIGHTS.test(name);
    const names = method === "jwt" ? Object.keys(caller?.claims ?? {}).filter(isPersonal) : [];
    const stored: StoredSender = { caller, byIdOnly, credentialId: undefined, withheldClaims: undefined };
    if (credential === undefined && names.length === 0) return stored;
    const id = randomUUID();
    this.#held.set(id, { credential, caller, timer: this.#forgetAfter(id, 0) });
    if (credential !== undefined) stored.credentialId = id;
    if (!caller?.claims || names.length === 0) return stored;
    const claims = Object.fromEntries(Object.entries(caller.claims).filter(([name]) => !isPersonal(name)));
    return { ...stored, caller: { ...caller, claims }, withheldClaims: { id, names } };
  }

  forget(id: string): void {
    clearTimeout(this.#held.get(id)?.timer);
    this.#held.delete(id);
  }

  written(task: Task, before?: Task): void {
    const id = secretsIdOf(before);
    const held = this.#held.get(id);
    if (!held || (task.state === before?.state && id === secretsIdOf(task))) return;
    const { state, pause } = task;
    const waits = waitsOf(task);
    // Only a reply of the caller's own would bring them again.
    const isNeeded = isRunnable(state) || waits.length > 0 || (isWaiting(state) && pause?.question.by !== undefined);
    if (!isNeeded || id !== secretsIdOf(task)) {
      this.forget(id);
      return;
    }
    const ends = [isWaiting(state) ? pause?.expiresAt : 0, ...waits.map(({ until }) => until ?? Infinity)];
    clearTimeout(held.timer);
    held.timer = this.#forgetAfter(id, Math.max(0, ...ends.map((end = 0) => end - Date.now())));
  }

  /** The credential to send on: `null` if there was one, and this process does not have it or it has expired. */
  credentialOf(task: Task): Job["credential"] {
    if (!task.credentialId) return undefined;
    const { exp } = task.caller?.claims ?? {};
    const hasExpired = task.pause && task.owner.startsWith("jwt\t") && Number(exp) * 1000 + CLOCK_SKEW_MS < Date.now();
    return (!hasExpired && this.#held.get(task.credentialId)?.credential) || null;
  }

  #forgetAfter(id: string, waitMs: number): NodeJS.Timeout {
    return setTimeout(() => this.forget(id), Math.min(waitMs + KEPT_MS, LONGEST_TIMER_MS)).unref();
  }

  /**
   * The sender as a run sees it. If this process does not have the secrets, reading a withheld claim makes the task wait
   * for its caller, so that no code takes a lost claim for an absent one.
   */
  senderOf(task: Task): Pick<Job, "caller" | "credential"> {
    const held = this.#held.get(secretsIdOf(task));
    const credential = this.credentialOf(task);
    if (held) return { caller: held.caller, credential };
    if (!task.caller || !task.withheldClaims) return { caller: task.caller, credential };
    const claims = { ...task.caller.claims };
    for (const name of task.withheldClaims.names) {
      const get = () => pauseForCredential(`read its claim "${name}"`);
      Object.defineProperty(claims, name, { enumerable: true, get });
    }
    return { caller: { ...task.caller, claims }, credential };
  }
}
