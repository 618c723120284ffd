import { diffChars } from "diff";

/** Which runs of a tool are meant. */
export interface ToolQuery {
  tool: string;
  /** The agent that has the tool. Default: any in the team. */
  agent?: string;
  /** Values that its arguments have. An object may have more keys; a list must be as long. */
  args?: Record<string, unknown>;
  /** Agents to leave out, with all that they called, such as those of another kit, which show no calls. */
  except?: string | string[];
}

/** A call of a tool that has started. One that was only proposed, was refused or had bad arguments is not a run. */
export interface ToolRun {
  /** The official name of the agent that ran it. */
  agent: string;
  tool: string;
  /** `succeeded` or `failed`; `running` or `waiting` before its end; `stopped` if it was cut short. */
  status: string;
  /** Undefined where the timeline keeps no content. */
  args?: unknown;
  result?: unknown;
  /** The approvals of exactly this call, from before it started: who gave each, and the role that it was for. */
  approvals: { by?: string; role?: string }[];
}

interface Entry {
  id: string;
  parent_id: string | null;
  agent: string;
  kind: string;
  name: string;
  status: string;
  reason?: string;
  remote_task_id?: string;
  approvals?: ToolRun["approvals"];
  tools?: string[];
  input?: unknown;
  output?: unknown;
}

/** The reply of `GET /bradk/tasks/{id}/timeline`. */
export interface WireTimeline {
  entries: Entry[];
  truncated?: boolean;
}

/** The reply of `GET /bradk/tasks/{id}`. */
export interface WireTask {
  state: string;
  waiting?: object;
  retry_of?: string;
  approvals?: { tool: string; outcome?: string }[];
}

const QUERY_KEYS = ["tool", "agent", "args", "except"];

/**
 * What the tools of a whole team have done in one task, at any depth. Where the evidence does not settle a question, as
 * when a worker's timeline could not be read, a method throws. So "it did not run" never holds for want of a look.
 *
 * @example
 * const timeline = await client.timeline(task);
 * assert.ok(timeline.ranAfterApproval({ agent: "Remedy", tool: "restart", by: "lead" }));
 * assert.equal(timeline.ran("delete_data"), false);
 */
export class TaskTimeline {
  readonly #task: WireTask;
  readonly #isTruncated: boolean;
  /** By id. A remote task that two calls share is listed under both. */
  readonly #entries: Map<string, Entry>;
  readonly #agents: Map<string, string>;

  constructor(task: WireTask, { entries, truncated = false }: WireTimeline, agents: Record<string, string> = {}) {
    this.#task = task;
    this.#isTruncated = truncated;
    this.#entries = new Map(entries.map((entry) => [entry.id, entry]));
    const seen = entries.flatMap(({ agent, kind, name }) => (kind === "agent" ? [agent, name] : agent));
    const official = [...seen, ...Object.values(agents)].map((name) => [name, name] as const);
    this.#agents = new Map([...Object.entries(agents), ...official]);
  }

  /** Whether the tool has run, whatever came of it. */
  ran(query: string | ToolQuery): boolean {
    const { runs, doubt } = this.#search(query);
    if (runs.length === 0 && doubt) throw doubt;
    return runs.length > 0;
  }

  /** Whether the tool has run, and never without an approval of that very call. `by` is a caller's name or a role. */
  ranAfterApproval(query: string | (ToolQuery & { by?: string })): boolean {
    const { by, ...rest } = typeof query === "string" ? { tool: query, by: undefined } : query;
    const runs = this.runs(rest);
    const counts = (approval: ToolRun["approvals"][number]) => [undefined, approval.by, approval.role].includes(by);
    return runs.length > 0 && runs.every(({ approvals }) => approvals.some(counts));
  }

  /** Every run of the tool, in the order that they started. */
  runs(query: string | ToolQuery): ToolRun[] {
    const { runs, doubt } = this.#search(query);
    if (doubt) throw doubt;
    return runs;
  }

  /** A line for each tool call that is in the timeline, run or not, for the message of a failed check. */
  toString(): string {
    const calls = [...this.#entries.values()].filter(({ kind }) => kind === "tool");
    return calls.map(describe).join("\n") || "No tool was called.";
  }

  #search(query: string | ToolQuery): { runs: ToolRun[]; doubt?: Error } {
    const { tool, agent, args, except = [] } = checked(query);
    const owner = agent === undefined ? undefined : this.#officialName(agent);
    const leftOut = [except].flat().map((name) => this.#agents.get(name) ?? name);
    if (owner && leftOut.includes(owner)) throw new TypeError(`${agent} cannot be both the agent and under except.`);
    const entries = [...this.#entries.values()].filter((entry) => !this.#isUnder(entry, leftOut));
    const calls = entries.filter(({ kind, agent }) => kind === "tool" && agent === (owner ?? agent));
    const started = calls.filter((call) => call.name === tool && hasStarted(call));

    const lookalike = this.#lookalike(tool, calls);
    const bareRun = args && started.find(({ input }) => input === undefined);
    const reason = [
      lookalike && `${lookalike.agent} spells it ${lookalike.name}.`,
      bareRun &&
        `The arguments that ${bareRun.agent} gave it are not shown. ` +
          "That needs history: { content: true }, or BRADK_DEV=1, in each agent on the way.",
      this.#taskGap(tool),
      ...entries.filter(({ kind }) => kind === "agent").map((call) => this.#workerGap(call)),
    ].find(Boolean);
    return {
      runs: started.filter(({ input }) => !args || fits(args, input)).map(runOf),
      doubt: reason ? new Error(`The runs of ${tool} cannot be told. ${reason}`) : undefined,
    };
  }

  /** A call that `tool` may be a misspelling of. A near miss counts only where the agent's list of tools is known. */
  #lookalike(tool: string, calls: Entry[]): Entry | undefined {
    const entries = [...this.#entries.values()];
    if (calls.some(({ name }) => name === tool) || entries.some(({ tools }) => tools?.includes(tool))) return undefined;
    const listed = new Set(entries.filter(({ tools }) => tools).map(({ agent }) => agent));
    const isMeant = ({ agent, name }: Entry) => bare(name) === bare(tool) || (listed.has(agent) && isNear(name, tool));
    return calls.find(isMeant);
  }

  #officialName(name: string): string {
    const official = this.#agents.get(name);
    if (official !== undefined) return official;
    const known = [...this.#agents.keys()].join(", ") || "none";
    const fix = "Correct the name, or leave the agent out to check the whole team.";
    throw new Error(`No agent "${name}" is known to this task's timeline. Known: ${known}. ${fix}`);
  }

  /** Whether the entry is a call of one of these agents, or lies below one. */
  #isUnder(entry: Entry | undefined, agents: string[]): boolean {
    if (!entry || agents.length === 0) return false;
    const isCall = entry.kind === "agent" && agents.includes(entry.name);
    return isCall || this.#isUnder(this.#entries.get(entry.parent_id ?? ""), agents);
  }

  #taskGap(tool: string): string | undefined {
    const { state, waiting, retry_of, approvals = [] } = this.#task;
    if (["submitted", "working"].includes(state) && !waiting) return "The task is still at work.";
    if (retry_of) return `The task is a retry, and its earlier calls are in the timeline of ${retry_of}.`;
    if (this.#isTruncated) return "The timeline is too long to be read from its start.";
    // A crash can lose the entry of a call that it cut short, but not the record of its approval.
    const begun = approvals.filter((each) => each.tool === tool && (each.outcome ?? "not-run") !== "not-run");
    const shown = [...this.#entries.values()].filter((entry) => entry.name === tool && entry.approvals);
    const isLost = begun.length > shown.length && begun.some(({ outcome }) => outcome === "unknown");
    return isLost ? "An approved call of it was cut short, and may have taken effect." : undefined;
  }

  #workerGap({ id, name, reason, remote_task_id }: Entry): string | undefined {
    if (reason) return `The timeline of ${name} could not be read.`;
    // A worker on an earlier release does not name the tasks of its own workers.
    if (remote_task_id || [...this.#entries.values()].some(({ parent_id }) => parent_id === id)) return undefined;
    return `${name} gave no timeline: it was not reached, or is of another kit. To leave it out, name it under except.`;
  }
}

/** A misspelt key that was ignored could make a check pass. */
function checked(query: string | ToolQuery): ToolQuery {
  const full = typeof query === "string" ? { tool: query } : query;
  const unknown = Object.keys(full).find((key) => !QUERY_KEYS.includes(key));
  if (unknown) throw new TypeError(`The query has the unknown key "${unknown}". Use: ${QUERY_KEYS.join(", ")}.`);
  if (typeof full.tool !== "string" || !full.tool) throw new TypeError("The query needs a tool's name as tool.");
  return full;
}

/** A call that did not run has the reason. */
const hasStarted = ({ reason }: Entry) => reason === undefined;

const bare = (name: string) => name.toLowerCase().replace(/[\s._-]/g, "");

/** Whether they are one slip of the keys apart, or one is the other with an ending. */
function isNear(one: string, other: string): boolean {
  const [a, b] = [bare(one), bare(other)];
  return a.startsWith(b) || b.startsWith(a) || diffChars(a, b, { maxEditLength: 2 }) !== undefined;
}

function runOf({ agent, name, status, input, output, approvals = [] }: Entry): ToolRun {
  return { agent, tool: name, status, args: input, result: output, approvals };
}

function describe(call: Entry): string {
  const { agent, name, input, status, approvals = [] } = call;
  const approved = approvals.map(({ by }) => `, approved by ${by ?? "the caller"}`).join("");
  return `${agent}: ${name}(${JSON.stringify(input) ?? ""}) ${hasStarted(call) ? status + approved : `not run (${status})`}`;
}

/** Whether `actual` has all that `wanted` has. */
function fits(wanted: unknown, actual: unknown): boolean {
  if (typeof wanted === "string" && typeof actual === "string") return wanted.normalize() === actual.normalize();
  if (typeof wanted !== "object" || wanted === null) return wanted === actual;
  if (typeof actual !== "object" || actual === null || Array.isArray(wanted) !== Array.isArray(actual)) return false;
  if (Array.isArray(wanted) && wanted.length !== Object.keys(actual).length) return false;
  return Object.entries(wanted).every(([key, value]) => fits(value, Reflect.get(actual, key)));
}
