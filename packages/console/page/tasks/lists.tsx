import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { usePolled } from "../api/use-polled.js";
import type { InboxItem, Paged, TaskSummary } from "../api/wire.js";
import { dateAndTime, json, visible, when } from "../format.js";
import { Problem } from "../problem.js";
import { linkTo, replaceLink, route } from "../route.js";
import { STATES, StateBadge } from "../state-badge.js";

export const LIST_EVERY_MS = 3000;
const PAGE_SIZE = 25;

interface PagedListProps<Item> {
  view: string;
  query: Record<string, string>;
  /** What to say when there is nothing. */
  empty: string;
  row(item: Item): ComponentChildren;
}

function PagedList<Item extends { task_id: string }>({ view, query, empty, row }: PagedListProps<Item>) {
  /** The tokens of the pages that lead to this one. */
  const [trail, setTrail] = useState<string[]>([]);
  const search = new URLSearchParams({ ...query, limit: `${PAGE_SIZE}`, next: trail.at(-1) ?? "" });
  const { data, error } = usePolled<Paged<Item>>(`bradk/${view}?${search}`, () => LIST_EVERY_MS);
  const { taskId, filters } = route.value;
  const next = data?.next;
  return (
    <>
      <Problem text={error?.message} />
      <ul class="rows" key={trail.length}>
        {data?.items.map((item) => (
          <li key={item.task_id}>
            <a href={linkTo(view, item.task_id, filters)} aria-current={item.task_id === taskId}>
              {row(item)}
            </a>
          </li>
        ))}
        {data?.items.length === 0 && <li class="empty">{trail.length > 0 ? "There are no more." : empty}</li>}
      </ul>
      {(next || trail.length > 0) && (
        <div class="pager">
          <button type="button" aria-disabled={trail.length === 0} onClick={() => setTrail(trail.slice(0, -1))}>
            Previous
          </button>
          <span class="hint">Page {trail.length + 1}</span>
          <button type="button" aria-disabled={!next} onClick={() => next && setTrail([...trail, next])}>
            Next
          </button>
        </div>
      )}
    </>
  );
}

function Byline({ name, at }: { name: string | null; at: string }) {
  return (
    <>
      <span class="who">{name}</span>
      <time dateTime={at} title={dateAndTime(at)}>
        {when(Date.parse(at))}
      </time>
    </>
  );
}

function setFilter(name: string, value: string): void {
  const filters = new URLSearchParams(route.value.filters);
  if (value) filters.set(name, value);
  else filters.delete(name);
  replaceLink(linkTo("tasks", route.value.taskId, filters));
}

/** The tasks that this person may see. The filters are part of the URL. */
export function TaskList() {
  const { filters } = route.value;
  const query = { state: filters.get("state") ?? "", caller: filters.get("caller") ?? "" };
  const [caller, setCaller] = useState<string>();
  const applyCaller = (value: string) => {
    setFilter("caller", value.trim());
    setCaller(undefined);
  };
  return (
    <nav class="list" aria-label="Tasks">
      <div class="filters">
        <select
          aria-label="State"
          value={query.state}
          onChange={({ currentTarget }) => setFilter("state", currentTarget.value)}
        >
          <option value="">Any state</option>
          {[...STATES].map(([state, [, label]]) => (
            <option key={state} value={state}>
              {label}
            </option>
          ))}
        </select>
        <input
          type="search"
          aria-label="Caller"
          placeholder="Any caller"
          value={caller ?? query.caller}
          onInput={({ currentTarget: { value } }) => (value ? setCaller(value) : applyCaller(""))}
          onChange={({ currentTarget }) => applyCaller(currentTarget.value)}
        />
      </div>
      <PagedList<TaskSummary>
        key={JSON.stringify(query)}
        view="tasks"
        query={query}
        empty={query.state || query.caller ? "No task matches." : "No tasks yet."}
        row={(task) => (
          <>
            <span class="title">{task.query || task.task_id}</span>
            <StateBadge state={task.state} />
            <Byline name={task.requester ?? task.caller} at={task.updated_at} />
          </>
        )}
      />
    </nav>
  );
}

/** The questions that this person may answer. */
export function Inbox() {
  return (
    <nav class="list" aria-label="Inbox">
      <PagedList<InboxItem>
        view="inbox"
        query={{}}
        empty="Nothing is waiting for you."
        row={({ question, requester, asked_at }) => (
          <>
            <span class="title">{visible(question?.approval?.tool ?? question?.text ?? "")}</span>
            {question?.approval && <span class="title gist">{json(question.approval.arguments)}</span>}
            <span class="state waiting">{question?.approval ? "Approval" : "Question"}</span>
            <Byline name={requester} at={asked_at} />
          </>
        )}
      />
    </nav>
  );
}
