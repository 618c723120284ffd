import { z } from "zod";
import { copyState } from "../codec/decode.js";
import { digest } from "../digest.js";
import { BradkError, graphChanged, messageOf } from "../errors.js";
import type { StateMark, Values } from "../run/program.js";
import type { AgentState } from "../state/agent-state.js";
import { describeIssues } from "../state/task-result.js";

/** The mark of the current schema. */
export function markOf({ schema, version = 0 }: AgentState<object>): StateMark {
  // A default may be made afresh each time, as a random id is.
  const override = ({ jsonSchema }: { jsonSchema: object }) => void Reflect.deleteProperty(jsonSchema, "default");
  const json = z.toJSONSchema(schema, { unrepresentable: "any", metadata: z.registry(), override });
  return { version, shape: digest(version, json), fields: Object.keys(schema.shape) };
}

/** A stored state in the current shape: migrated if it is of an older version, and with the defaults of new fields. */
export function restoreState(state: AgentState<object>, current: StateMark, stored: Values, mark?: StateMark): Values {
  const from = mark?.version ?? 0;
  if (from > current.version) {
    const problem = `its state has version ${from}, and the graph knows only ${current.version}`;
    throw graphChanged(problem, "raise the version again");
  }
  const values = from < current.version ? migrated(state, stored, from) : stored;
  const parsed = state.schema.safeParse(values);
  if (parsed.success) return copyState(values === stored ? withMissing(stored, parsed.data) : { ...parsed.data });
  const issues = describeIssues(parsed.error);
  if (mark?.shape === current.shape)
    throw new BradkError("invalid_state", `The state does not fit its schema (${issues}).`);
  const fix = from < current.version ? "correct migrate" : "give the state a higher version and a migrate function";
  throw graphChanged(`its stored state no longer fits the schema (${issues})`, fix);
}

/** Throws when a field has gone and another has come under one version. That may be a rename, which would lose a value. */
export function checkNoRename(current: StateMark, stored: Values, restored: Values, mark?: StateMark): void {
  if ((mark?.version ?? 0) !== current.version) return;
  const gone = Object.keys(stored).find((field) => !current.fields.includes(field) && stored[field] !== undefined);
  const added = current.fields.find((field) =>
    mark ? !mark.fields.includes(field) : !(field in stored) && field in restored,
  );
  if (!gone || !added) return;
  const problem = `its state has lost the field "${gone}" and gained "${added}"`;
  throw graphChanged(problem, "give the state a higher version, with a migrate function if that is a rename");
}

function migrated({ migrate }: AgentState<object>, stored: Values, from: number): object {
  try {
    return migrate ? migrate(copyState(stored), from) : stored;
  } catch (error) {
    throw graphChanged(`migrate failed on its state (${messageOf(error)})`, "correct migrate");
  }
}

/** The stored value, with what parsing added to it. Parsing also drops and tidies, which a replay must not see. */
function withMissing<Value>(stored: Value, parsed: unknown): Value;
function withMissing(stored: unknown, parsed: unknown): unknown {
  if (stored === undefined) return parsed;
  if (stored === parsed) return stored;
  if (Array.isArray(stored) && Array.isArray(parsed))
    return stored.map((item, index) => withMissing(item, parsed[index]));
  if (!isPlain(stored) || !isPlain(parsed)) return stored;
  return {
    ...stored,
    ...Object.fromEntries(Object.entries(parsed).map(([key, value]) => [key, withMissing(stored[key], value)])),
  };
}

/** Whether a value is an object of no class. */
export function isPlain(value: unknown): value is Values {
  return typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}
