import { useState } from "preact/hooks";
import { fieldsOf, json } from "../../format.js";
import { MAX_EVENTS } from "../state/task.js";

function gistOf(body: unknown): string {
  const { status, artifact, metadata } = fieldsOf(body);
  const { type, name, phase } = fieldsOf(fieldsOf(metadata).activity);
  if (type) return `${type} ${name} ${phase}`;
  const { message, state = "" } = fieldsOf(status);
  const [part] = [fieldsOf(message ?? artifact ?? body).parts].flat();
  return String(fieldsOf(part).text ?? state).slice(0, 100);
}

function RawEvent({ event }: { event: unknown }) {
  const [open, setOpen] = useState(false);
  const [kind, body] = Object.entries(fieldsOf(event))[0] ?? [];
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <code>{kind}</code> {gistOf(body)}
      </summary>
      {open && <pre>{json(event)}</pre>}
    </details>
  );
}

export function Events({ events }: { events: unknown[] }) {
  if (events.length === 0) return <p class="hint">A task's A2A events show here.</p>;
  return (
    <div class="events">
      {events.length === MAX_EVENTS && <p class="hint">These are the last {MAX_EVENTS.toLocaleString()}.</p>}
      {events.map((event, index) => (
        <RawEvent key={index} event={event} />
      ))}
    </div>
  );
}
