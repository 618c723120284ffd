// Tasks and questions as a person reads them.
import { oneLine, printable, printableJson } from "../terminal.js";
import type { Entry, InboxItem, Question, TaskDetail, TaskSummary, Timeline } from "./wire.js";

type Cell = string | null | undefined;

const time = (iso: string) => iso.replace(/\.\d+Z$/, "Z");
const money = (cost: number) => String(Number(cost.toPrecision(4)));

/** Lines of aligned columns. Only the last may be long. */
function table(rows: Cell[][]): string[] {
  const cells = rows.map((row) => row.map((cell) => oneLine(cell ?? "", 256) || "-"));
  const widths = cells.reduce<number[]>(
    (most, row) => row.map(({ length }, at) => Math.max(length, most[at] ?? 0)),
    [],
  );
  const line = (row: string[]) => row.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join("  ");
  return cells.map((row) => line(row).trimEnd());
}

/** A label and a value on each line. A value's further lines are marked, so that none can pass for a field or a row. */
function fields(pairs: [label: string, value: Cell][], indent = ""): string[] {
  return pairs.flatMap(([label, value]) =>
    value ? indent + label.padEnd(11) + printable(value).replaceAll("\n", `\n${indent}${"| ".padStart(11)}`) : [],
  );
}

/** Nothing is cut short here, since this is what a person answers. */
export function questionLines({ text, approval, by, response_schema, expires_at }: Question, indent = ""): string[] {
  return fields(
    [
      ["Asks", text],
      ["Tool", approval && `${approval.tool}${approval.editable ? " (its arguments may be edited)" : ""}`],
      ["Arguments", approval && printableJson(approval.arguments ?? null)],
      ["Must fit", !approval && response_schema ? printableJson(response_schema) : undefined],
      ["Role", by],
      ["Expires", expires_at && time(expires_at)],
    ],
    indent,
  );
}

/** A row for each question, with the whole question under it. */
export function inboxTable(items: InboxItem[]): string {
  if (items.length === 0) return "Nothing waits for your answer.";
  const [head, ...rows] = table([
    ["Task", "Question", "Asked", "Requester"],
    ...items.map(({ task_id, question, asked_at, requester }) => [task_id, question.id, time(asked_at), requester]),
  ]);
  return [head, ...items.flatMap(({ question }, at) => [rows[at], ...questionLines(question, "  ")])].join("\n");
}

function waitOf({ waiting }: TaskSummary): string | undefined {
  if (!waiting) return undefined;
  const names = waiting.events?.map(({ name }) => name).join(", ");
  return [waiting.kind, names, waiting.until && `until ${time(waiting.until)}`].filter(Boolean).join(" ");
}

/** A row for each task. */
export function taskTable(tasks: TaskSummary[]): string {
  if (tasks.length === 0) return "No tasks.";
  const rows = tasks.map((task) => [
    task.task_id,
    task.state,
    task.caller,
    time(task.updated_at),
    task.usage_total?.total_tokens?.toString(),
    task.cost_total === undefined ? undefined : money(task.cost_total),
    oneLine(task.waiting ? `Waits: ${waitOf(task)}` : task.status, 80),
  ]);
  return table([["Task", "State", "Caller", "Updated", "Tokens", "Cost", "Status"], ...rows]).join("\n");
}

/** A task, its open question, and its timeline as a tree. */
export function taskPage(task: TaskDetail, { entries, content, error, truncated }: Timeline): string {
  const { question, approvals = [], cost_total: cost } = task;
  const answer = [task.answer, ...(task.answer_data ?? []).map(printableJson)].filter(Boolean).join("\n");
  const head = fields([
    ["Task", task.task_id],
    ["State", task.state],
    ["Caller", task.caller],
    ["Requester", task.requester === task.caller ? undefined : task.requester],
    ["Created", time(task.created_at)],
    ["Updated", time(task.updated_at)],
    ["Retry of", task.retry_of],
    ["Retried as", task.retried_as],
    ["Query", task.query],
    ["Answer", answer],
    ["Status", question || error || answer ? undefined : task.status],
    ["Waits", waitOf(task)],
    ["Error", error && `${error.code}: ${error.message}`],
    ["Cause", error?.cause],
    ["Tokens", task.usage_total?.total_tokens?.toString()],
    ["Cost", cost === undefined ? undefined : `${money(cost)}${task.cost_partial ? " (partial)" : ""}`],
    ...approvals.map(({ tool, arguments: args, verdict, by, outcome }): [string, string] => [
      "Approval",
      `${tool} ${printableJson(args ?? null)}: ${verdict}${by ? ` by ${by}` : ""}${outcome ? `, ${outcome}` : ""}`,
    ]),
    ["Question", question?.id],
  ]);
  const notes = [
    ...(truncated ? ["The earliest entries are left out."] : []),
    ...(content ? [] : ["Prompts, arguments and results are not kept, since history.content is off."]),
  ];
  return [...head, ...(question ? questionLines(question) : []), "", ...treeOf(entries), ...notes].join("\n").trimEnd();
}

function treeOf(entries: Entry[]): string[] {
  const children = new Map<string | null, Entry[]>(entries.map(({ id }) => [id, []]));
  const top: Entry[] = [];
  for (const entry of entries) (children.get(entry.parent_id) ?? top).push(entry);
  const linesOf = (entry: Entry, lead: string, indent: string): string[] => {
    const below = children.get(entry.id) ?? [];
    return [
      lead + entryLine(entry),
      ...below.flatMap((child, at) =>
        at === below.length - 1
          ? linesOf(child, `${indent}└─ `, `${indent}   `)
          : linesOf(child, `${indent}├─ `, `${indent}│  `),
      ),
    ];
  };
  return top.flatMap((entry) => linesOf(entry, "", ""));
}

function entryLine(entry: Entry): string {
  const { kind, name, status, started_at, ended_at, usage, by, until, input, output } = entry;
  const brief = (value: unknown) => (value === undefined ? undefined : oneLine(JSON.stringify(value), 80));
  // A node's state and a model's prompt are too long to be of use on a line.
  const [given, got] = kind === "node" || kind === "model" ? [] : [brief(input), brief(output)];
  const facts = [
    status,
    ended_at && `${((Date.parse(ended_at) - Date.parse(started_at)) / 1000).toFixed(2)} s`,
    usage?.total_tokens && `${usage.total_tokens} tokens`,
    by && `by ${by}`,
    !ended_at && until && `until ${time(until)}`,
  ];
  const why = entry.error?.message ?? entry.reason;
  const parts = [kind, name, `(${facts.filter(Boolean).join(", ")})`, given, got && `-> ${got}`, why && `! ${why}`];
  return oneLine(parts.filter(Boolean).join(" "), 600);
}
