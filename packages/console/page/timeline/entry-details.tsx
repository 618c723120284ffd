import { usePolled } from "../api/use-polled.js";
import { type Entry, type Timeline, taskPath } from "../api/wire.js";
import { dateAndTime, duration, json, visible } from "../format.js";
import { Problem } from "../problem.js";

/** What an entry's input and output are called, where those words are not the best. */
const TITLES: Partial<Record<Entry["kind"], [input: string, output: string]>> = {
  node: ["Input", "Update"],
  model: ["Messages", "Reply"],
  tool: ["Arguments", "Result"],
  question: ["Question", "Answer"],
};

/** The stack with its message, unless it only repeats why the call did not run. */
function errorText({ error, reason }: Entry): string | undefined {
  if (!error?.stack) return error?.message === reason ? undefined : error?.message;
  return error.stack.includes(error.message) ? error.stack : `${error.message}\n${error.stack}`;
}

interface Props {
  entry: Entry;
  ms: number;
  taskId: string;
  /** Whether the agent keeps prompts, arguments and results. */
  content: boolean;
}

export function EntryDetails({ entry, ms, taskId, content }: Props) {
  const path = `${taskPath(taskId)}/timeline?entry=${encodeURIComponent(entry.id)}`;
  const whole = usePolled<Timeline>(entry.content_omitted ? path : undefined);
  const { input, output } = whole.data?.entries.find(({ id }) => id === entry.id) ?? entry;
  const { agent, kind, status, usage, by, role, until } = entry;
  const [inputTitle, outputTitle] = TITLES[kind] ?? ["Input", "Result"];
  const facts = [
    agent,
    dateAndTime(entry.started_at),
    `${status} ${entry.ended_at ? "after" : "for"} ${duration(ms)}`,
    entry.provider,
    usage && `${usage.input_tokens.toLocaleString()} tokens in, ${usage.output_tokens.toLocaleString()} out`,
    role && `for the role ${role}`,
    by && `answered by ${by}`,
    until && `until ${dateAndTime(until)}`,
  ];
  const sections = {
    Reason: entry.reason,
    Error: errorText(entry),
    [inputTitle]: input,
    [outputTitle]: output,
  };
  return (
    <div class="entry">
      <p class="hint">{facts.filter(Boolean).join(" · ")}</p>
      <Problem text={whole.error?.message} />
      {Object.entries(sections).map(
        ([title, value]) =>
          value !== undefined && (
            <div key={title}>
              <h4>{title}</h4>
              <pre>{typeof value === "string" ? visible(value) : json(value)}</pre>
            </div>
          ),
      )}
      {!content && input === undefined && (
        <p class="hint">
          Prompts, arguments and results are kept only with <code>history.content</code>.
        </p>
      )}
    </div>
  );
}
