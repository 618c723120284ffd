import { digest } from "../digest.js";
import type { Caller, Task } from "../run/task.js";

/**
 * How a caller was authenticated. Equal names from different methods are different callers. `program` is for one that
 * has no credential: a schedule, or a caller that the program names while it has no auth.
 */
export type AuthMethod = "token" | "jwt" | "hook" | "program";

/** Who sent a request, and what came with it that is not part of the message. */
export interface Sender {
  caller?: Caller;
  /** How `caller` was authenticated. */
  method?: AuthMethod;
  /** Set with no auth beyond loopback, where strangers share one owner: a task is then reached only by its id. */
  byIdOnly?: boolean;
  /** The Authorization header. */
  credential?: string;
  trace?: Record<string, string>;
}

/** Whose tasks a sender's are. No name holds a tab, so no caller can be the bare name that format 1 recorded. */
export const ownerOf = ({ caller, method = "hook" }: Sender): string => (caller ? `${method}\t${caller.name}` : "");

/** Whether no credential leads to this owner. */
export const isProgramOwner = (owner: string): boolean => owner.startsWith("program\t");

/** The inbox of a role. No owner has such a name. */
export const roleInbox = (role: string): string => `role\t${role}`;

/** Whether this is a name that format 1 recorded, and that has not been given to a caller. */
export const isBareName = (owner: string): boolean => owner !== "" && !owner.includes("\t");

/** Names a conversation among those of all callers. One from format 1 keeps the name that others know it by. */
export function threadOf({ owner, contextId }: Task, inherited = false): string {
  return owner === "" || inherited ? contextId : digest(owner, contextId);
}
