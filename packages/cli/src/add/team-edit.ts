import { isDeepStrictEqual } from "node:util";
import { isScalar, type Pair, parseDocument, stringify } from "yaml";
import { invalidInput } from "../invalid-input.js";
import { appendTo, fillIn, type Insertion, inserted, pairIn } from "./yaml-insertions.js";

/** An agent that is to join a team. */
export interface NewAgent {
  name: string;
  description: string;
  calledBy: string;
}

const OPTIONS = { merge: true, stringKeys: true };

/** `text` as YAML that is safe inside { } and [ ]. */
const scalar = (text: string) =>
  /^[\w .]+$/.test(text) && stringify(text) === `${text}\n` ? text : JSON.stringify(text);

const isBlank = ({ value }: Pair) => isScalar(value) && value.source === "" && value.value === null;

function callOf(text: string, supervisor: Pair | undefined, worker: string): Insertion | undefined {
  if (!supervisor) return undefined;
  if (isBlank(supervisor)) return fillIn(text, supervisor, `{ calls: [${worker}] }`);
  const calls = pairIn(supervisor.value, "calls");
  if (!calls) return appendTo(text, supervisor.value, `calls: [${worker}]`);
  return isBlank(calls) ? fillIn(text, calls, `[${worker}]`) : appendTo(text, calls.value, worker);
}

/** The text of a team.yaml with the new agent in it, and nothing else changed. */
export function withAgent(text: string, agent: NewAgent): string {
  // The parser does not take a lone carriage return for a line end.
  if (text.includes("\r") && !text.includes("\n"))
    return withAgent(text.replaceAll("\r", "\n"), agent).replaceAll("\n", "\r");
  const { name, description, calledBy } = agent;
  const document = parseDocument(text, OPTIONS);
  const agents = pairIn(document.contents, "agents")?.value;
  const entry = `${scalar(name)}: { description: ${scalar(description)} }`;
  const result = inserted(text, [callOf(text, pairIn(agents, calledBy), scalar(name)), appendTo(text, agents, entry)]);

  // Through an anchor, an edit could reach another agent too.
  const expected = JSON.parse(JSON.stringify(document.toJS()));
  const supervisor = expected.agents?.[calledBy];
  const changed = {
    [calledBy]: { ...supervisor, calls: [...(supervisor?.calls ?? []), name] },
    [name]: { description },
  };
  expected.agents = { ...expected.agents, ...changed };
  const edited = parseDocument(result, OPTIONS);
  if (edited.errors.length === 0 && isDeepStrictEqual(edited.toJS(), expected)) return result;
  const fix = `Write out its agents with no anchor, or add ${name} there and under the calls of ${calledBy} yourself.`;
  throw invalidInput(`team.yaml is written in a way that cannot be added to safely. ${fix}`);
}
