import type { Activity } from "../activity.js";
import { oneLine } from "../terminal.js";
import type { Expectation } from "./cases.js";
import type { Observation } from "./observe-turn.js";
import type { Roster } from "./roster.js";

/** A check that did not pass: `fail` when the agent did wrong, and `error` when that could not be told. */
export interface Problem {
  kind: "fail" | "error";
  message: string;
}

export const fail = (message: string): Problem => ({ kind: "fail", message });
export const error = (message: string): Problem => ({ kind: "error", message });
export const quoted = (value: unknown) => oneLine(JSON.stringify(value ?? null), 300);

/** The problem of a check that needs the turn's calls, when there are none to see. */
export const CALLS_UNSEEN = error(
  "The agent does not show its calls, so they cannot be checked. " +
    "Leave out --url, or start the agent on loopback with BRADK_DEV=1.",
);

/** Every rule that a turn breaks. */
export function checkTurn(expect: Expectation, seen: Observation, roster: Roster | undefined): Problem[] {
  return [...checkResult(expect, seen), ...checkCalls(expect, seen, roster), ...checkCost(expect, seen)];
}

/** Code that names its own model, or a fallback, would otherwise earn a pass for a model that said nothing. */
export function checkModel(model: string | undefined, { models }: Observation): Problem[] {
  if (model === undefined || models.length === 0 || models.includes(model.slice(model.indexOf(":") + 1))) return [];
  return [error(`${models.join(", ")} answered, not ${model}. Either that was a fallback, or the code ignores MODEL.`)];
}

function* checkResult(expect: Expectation, { state, text, data }: Observation): Generator<Problem> {
  const has = (part: string) => text.toLowerCase().includes(part.toLowerCase());
  const got = `Got ${quoted(text || data.length === 0 ? text : data)}.`;
  if (state !== expect.state) return yield fail(`The state is ${state}, not ${expect.state}. ${got}`);
  if (expect.equals !== undefined && text.trim() !== expect.equals.trim()) {
    yield fail(`The text is not ${quoted(expect.equals)}. ${got}`);
  }
  for (const part of expect.contains) if (!has(part)) yield fail(`The text lacks ${quoted(part)}. ${got}`);
  for (const part of expect["not-contains"]) if (has(part)) yield fail(`The text has ${quoted(part)}. ${got}`);
  for (const pattern of expect.matches)
    if (!pattern.test(text)) yield fail(`The text does not match ${pattern}. ${got}`);
  if (expect.data !== undefined && !data.some((value) => fits(expect.data, value))) {
    yield fail(`No data part has ${quoted(expect.data)}. Got ${quoted(data)}.`);
  }
}

function* checkCalls({ tools, agents }: Expectation, { calls }: Observation, roster?: Roster): Generator<Problem> {
  if (tools.length + agents.length === 0) return;
  if (!calls) return yield CALLS_UNSEEN;
  for (const wanted of agents) {
    const name = new Map(Object.entries(roster?.agents ?? {})).get(wanted.name) ?? wanted.name;
    if (roster?.workers?.includes(name) === false) {
      const fix = "Correct the name, or check its tools under ran or did-not-run.";
      yield error(
        `The first agent has no worker "${wanted.name}". It has: ${roster.workers.join(", ") || "none"}. ${fix}`,
      );
    } else yield* checkCount({ ...wanted, name }, calls.agents);
  }
  for (const wanted of tools) {
    const [remote] = calls.agents;
    if (remote && !calls.tools.some(({ name }) => name === wanted.name)) {
      const fix = "Check under ran or did-not-run, which see the whole team.";
      yield error(`${wanted.name} was not called here, but the tool calls of ${remote.name} cannot be seen. ${fix}`);
    } else yield* checkCount(wanted, calls.tools);
  }
}

function* checkCount({ name, args, times }: Expectation["tools"][number], calls: Activity[]): Generator<Problem> {
  const count = calls.filter((call) => call.name === name && (!args || fits(args, call.input))).length;
  if (times === undefined ? count > 0 : count === times) return;
  const made = oneLine(calls.map((call) => `${call.name}(${quoted(call.input)})`).join(", "), 600) || "none";
  const wanted = `${name}${args ? ` with ${quoted(args)}` : ""}`;
  yield fail(`Calls of ${wanted}: ${count}, not ${times ?? "1 or more"}. All calls: ${made}.`);
}

function* checkCost(expect: Expectation, { tokens, unreported, seconds }: Observation): Generator<Problem> {
  const { "max-tokens": maxTokens, "max-seconds": maxSeconds = Infinity } = expect;
  if (seconds > maxSeconds) yield fail(`It took ${seconds.toFixed(2)} s, more than ${maxSeconds}.`);
  if (maxTokens === undefined) return;
  if (tokens !== undefined && tokens > maxTokens) yield fail(`It used ${tokens} tokens, more than ${maxTokens}.`);
  else if (tokens === undefined || unreported.length > 0) {
    yield error(`${unreported[0] ?? "The agent"} reports no usage, so max-tokens cannot be checked.`);
  }
}

/** Whether `actual` has all that `wanted` has. An object may have more keys; a list must be as long. */
function fits(wanted: unknown, actual: unknown): boolean {
  if (typeof wanted !== "object" || wanted === null) return wanted === actual;
  if (typeof actual !== "object" || actual === null || Array.isArray(wanted) !== Array.isArray(actual)) return false;
  if (Array.isArray(wanted) && wanted.length !== Object.keys(actual).length) return false;
  return Object.entries(wanted).every(([key, value]) => fits(value, Reflect.get(actual, key)));
}
