// The lists that are not one owner's tasks: an inbox, and what an operator sees.
import type { Task } from "../run/task.js";
import { isExpired } from "../run/task.js";
import {
  FINAL_STATES,
  newestFirst,
  OPEN_STATES,
  type Position,
  type Store,
  type TaskQuery,
  type TaskState,
} from "../store/store.js";
import { answererOf, holds, OPERATOR, owns } from "./authorize.js";
import { ownerOf, roleInbox, type Sender } from "./sender.js";

/** Where a page starts, and how long it is. */
export type PageQuery = Pick<TaskQuery, "after" | "limit">;

/** Newest first. `next` is where the following page starts, if there is one. */
export interface TaskPage {
  tasks: Task[];
  next?: Position;
}

/** Which tasks to search for. `caller` is a name, whichever way it was authenticated. */
export interface TaskSearch extends PageQuery {
  states?: readonly TaskState[];
  caller?: string;
  /** A conversation of `caller`'s, or else of the sender's own. */
  contextId?: string;
}

type Source = Omit<TaskQuery, keyof PageQuery>;

/** The tasks whose open question the sender may answer. */
export function inboxPage(store: Store<Task>, sender: Sender, page: PageQuery): Promise<TaskPage> {
  const names = sender.byIdOnly ? [] : [ownerOf(sender), ...new Set(sender.caller?.roles?.map(roleInbox))];
  const isOpen = (task: Task) => !task.ending && !isExpired(task) && !("problem" in answererOf(sender, task));
  return merged(
    store,
    names.map((inbox) => ({ inbox })),
    isOpen,
    page,
  );
}

/** The sender's own tasks, or all for an operator. */
export function searchPage(
  store: Store<Task>,
  sender: Sender,
  { states, caller, contextId, ...page }: TaskSearch,
): Promise<TaskPage> {
  const isOperator = holds(sender, OPERATOR);
  const isShown = (task: Task) =>
    (isOperator || owns(sender, task)) && task.caller?.name === (caller ?? task.caller?.name);
  if (sender.byIdOnly) return merged(store, [], isShown, page);
  if ((sender.caller && !isOperator) || (contextId !== undefined && caller === undefined)) {
    const isOwn = caller === undefined || caller === sender.caller?.name;
    return merged(store, isOwn ? [{ owner: ownerOf(sender), states, contextId }] : [], isShown, page);
  }
  if (caller !== undefined) {
    const methods = ["token", "jwt", "hook", "program"] as const;
    const owners = methods.map((method) => ownerOf({ caller: { name: caller }, method }));
    return merged(
      store,
      owners.map((owner) => ({ owner, states, contextId })),
      isShown,
      page,
    );
  }
  // Open tasks and ended ones have an index each.
  const groups = [OPEN_STATES, FINAL_STATES].map((group) => group.filter((state) => states?.includes(state) !== false));
  return merged(
    store,
    groups.flatMap((states) => (states.length > 0 ? { states } : [])),
    isShown,
    page,
  );
}

/** One page of several lists, which have no task in common. */
async function merged(store: Store<Task>, sources: Source[], isShown: (task: Task) => boolean, page: PageQuery) {
  const { limit } = page;
  for (let { after } = page; ; ) {
    const lists = await Promise.all(sources.map((source) => store.list({ ...source, after, limit, uncounted: true })));
    // Past the end of a list that has more, the order is not known yet.
    const [end] = lists.flatMap(({ tasks, more }) => (more ? tasks.slice(-1) : [])).sort(newestFirst);
    const known = lists.flatMap(({ tasks }) => tasks).filter((task) => !end || newestFirst(task, end) <= 0);
    const tasks = known.filter(isShown).sort(newestFirst);
    const last = tasks.length > limit ? tasks[limit - 1] : end;
    after = last && { updatedAt: last.updatedAt, id: last.id };
    if (tasks.length > 0 || !after) return { tasks: tasks.slice(0, limit), next: after };
  }
}
