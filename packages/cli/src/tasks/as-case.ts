// A task's timeline as a case of `bradk eval`.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { isJsonObject } from "@bradk/core/spi";
import { isMap, isSeq, parseDocument } from "yaml";
import { invalidInput } from "../invalid-input.js";
import { oneLine } from "../terminal.js";
import type { Entry, TaskDetail } from "./wire.js";

/** What @bradk/testing leaves where a secret was. */
const HIDDEN = "[secret]";

function distinct<T>(values: T[]): T[] | undefined {
  const kept = values.filter((value, at) => values.findIndex((other) => isDeepStrictEqual(value, other)) === at);
  return kept.length > 0 ? kept : undefined;
}

/** A removed secret would never match, so a field that held one is not checked. */
function checkable(value: unknown): unknown {
  const isWhole = (part: unknown) => !JSON.stringify(part)?.includes(HIDDEN);
  if (!isJsonObject(value)) return isWhole(value) ? value : undefined;
  const fields = Object.entries(value).filter(isWhole);
  return fields.length > 0 ? Object.fromEntries(fields) : undefined;
}

const toolCheck = ({ name, input }: Entry) => ({ name, args: isJsonObject(input) ? checkable(input) : undefined });

function firstMessage({ query, query_data: [send, ...more] = [] }: TaskDetail) {
  if (more.length > 0) throw invalidInput("The task's first message has several data parts, and a case sends one.");
  // The query of a message with no text is its data, as JSON.
  return { say: send !== undefined && query === JSON.stringify(send) ? undefined : query, send };
}

/**
 * A turn for the first message and for each answer, which expects the calls that the task made. A task that failed is
 * expected to complete, so its case fails until the fault is fixed. `stop` is a question that the case cannot answer.
 */
export function caseOf(task: TaskDetail, entries: Entry[], canAnswerRoles: boolean) {
  const own = entries.filter(({ task_id }) => task_id === task.task_id);
  const asked = own.filter(({ kind }) => kind === "question");
  // Without callers the cases run as one, who may never answer for a role.
  const stop = asked.find(({ role, output }) => (role && !canAnswerRoles) || output === undefined);
  const answered = stop ? asked.slice(0, asked.indexOf(stop)) : asked;
  const turnAt = (time: string | null) => asked.filter(({ ended_at }) => ended_at && time && ended_at <= time).length;
  const agents = own.filter(({ kind }) => kind === "agent");
  // What a model says to another agent is in its own words each time.
  const tools = own.filter(
    ({ id, kind, status }) => kind === "tool" && status === "succeeded" && !agents.some((a) => a.parent_id === id),
  );
  const last = stop ? "input-required" : task.state === "rejected" ? "rejected" : "completed";
  const answers = answered.map(({ role, output }) => ({ answer: output, as: role ?? undefined }));
  const turns = [firstMessage(task), ...answers].map((message, at) => ({
    ...message,
    expect: {
      state: at < answered.length ? "input-required" : last,
      data: at < answered.length || stop ? undefined : checkable(task.answer_data?.[0]),
      tools: distinct(tools.filter(({ ended_at }) => turnAt(ended_at) === at).map(toolCheck)),
      agents: distinct(agents.filter(({ started_at }) => turnAt(started_at) === at).map(({ name }) => name)),
    },
  }));
  const testCase = { name: `task ${task.task_id}`, ...(turns.length > 1 ? { turns } : turns[0]) };
  const said = task.answer ?? task.status;
  return { testCase, comment: oneLine(`The task was ${task.state}${said ? `: ${said}` : "."}`), stop };
}

/** Whether the cases in `file` can answer as a role: it lists callers, or is a team's. */
export function hasCallers(file: string, source: string): boolean {
  const { contents } = parseDocument(source);
  const has = (key: string) => isMap(contents) && contents.has(key);
  return has("callers") || (!has("start") && existsSync(join(dirname(file), "team.yaml")));
}

/** The text of `file`, with the case at the end of its list. Its comments are kept. */
export function withCase(file: string, source: string, { testCase, comment }: ReturnType<typeof caseOf>): string {
  const document = parseDocument(source, { intAsBigInt: true });
  const [error] = document.errors;
  if (error) throw invalidInput(`${file} is not valid YAML. ${error.message}`);
  const notCases = invalidInput(`${file} is not a YAML file of cases. Correct it, or give --case another path.`);
  if (document.contents && !(isMap(document.contents) && document.has("cases"))) throw notCases;
  if (!document.get("cases")) document.set("cases", document.createNode([]));
  const cases = document.get("cases");
  if (!isSeq(cases)) throw notCases;
  if (cases.items.some((each) => isMap(each) && each.get("name") === testCase.name)) {
    throw invalidInput(`${file} has the case "${testCase.name}" already. Remove or rename it first.`);
  }
  const node = document.createNode(testCase, { aliasDuplicateObjects: false });
  node.commentBefore = ` ${comment}`;
  cases.flow = false;
  cases.add(node);
  return document.toString({ lineWidth: 0 });
}
