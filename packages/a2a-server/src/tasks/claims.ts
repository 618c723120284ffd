import type { Caller } from "@bradk/core";
import { pauseForCredential } from "@bradk/core/runtime";
import { isFinal } from "@bradk/core/spi";
import type { Sender } from "./admission.js";
import { isBareName } from "./owners.js";
import type { Task } from "./task.js";

/** A caller's claims. */
export type Claims = NonNullable<Caller["claims"]>;

/** The claims that say who issued a token, to whom, and for how long. */
const ABOUT_THE_TOKEN = new Set(["iss", "sub", "aud", "exp", "nbf", "iat", "azp", "client_id", "acr", "amr"]);
/** Those that say what its holder may do, also under a namespace, as `cognito:groups` and `https://x.com/roles` are. */
const ABOUT_RIGHTS =
  /(?:^|[/:])(?:scopes?|scp|roles?|groups|permissions|entitlements|(?:realm|resource)_access|tid|(?:tenant|org)(?:_id)?)$/;

/** The caller as it is stored, and the names of the claims that are not. A hook chooses its own, so those all are. */
export function splitCaller({ caller, method }: Sender): { stored?: Caller; withheld: string[] } {
  if (method !== "jwt" || !caller?.claims) return { stored: caller, withheld: [] };
  const isStored = (name: string) => ABOUT_THE_TOKEN.has(name) || ABOUT_RIGHTS.test(name);
  const claims = Object.fromEntries(Object.entries(caller.claims).filter(([name]) => isStored(name)));
  return { stored: { ...caller, claims }, withheld: Object.keys(caller.claims).filter((name) => !isStored(name)) };
}

/** The task as it is to be written: once it has ended, with no claims. A bare name's are what tells whose it is. */
export function withoutSpentClaims(task: Task): Task {
  if (!isFinal(task.state) || !task.caller?.claims || isBareName(task.owner)) return task;
  return { ...task, caller: { name: task.caller.name }, withheldClaims: undefined };
}

/**
 * The caller as a run sees it. `held` is all its claims, if this process still has them. If not, reading one that was
 * withheld makes the task wait for its caller, so that no code takes a lost claim for an absent one.
 */
export function callerOf({ caller, withheldClaims }: Task, held: Claims | undefined): Caller | undefined {
  if (!caller || !withheldClaims) return caller;
  if (held) return { ...caller, claims: held };
  const claims = { ...caller.claims };
  for (const name of withheldClaims.names) {
    const get = () => pauseForCredential(`read its claim "${name}"`);
    Object.defineProperty(claims, name, { enumerable: true, get });
  }
  return { ...caller, claims };
}
