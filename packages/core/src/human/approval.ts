import { ToolMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import type { StructuredToolInterface } from "@langchain/core/tools";
import { getConfig } from "@langchain/langgraph";
import { digest } from "../digest.js";
import { isControlFlow, messageOf } from "../errors.js";
import type { Invoke } from "../langgraph/hooks.js";
import { carriedIntoStep } from "../langgraph/pregel-config.js";
import { refusalText } from "../questions/actions.js";
import type { Verdict } from "../questions/reply.js";
import { redactorOf } from "../run/ambient-run.js";
import { activeRun } from "../run/current-run.js";
import { reviewOf } from "../run/reviews.js";
import { checkRole } from "./ask.js";
import { withEditNote } from "./edits.js";
import { type ApprovalOptions, GUARD, type Guarded, gateFor, notRunText } from "./gate.js";
import { inTurn } from "./reviewed-calls.js";

/**
 * Returns a copy of `tool` that runs only after a person has approved the exact arguments. The guard is in the tool,
 * so it holds whoever calls it: a `ReActLoop`, LangGraph's `ToolNode` or your own node. If the tool itself asks
 * or sleeps, its code runs again from its start afterwards, so put what it does before that in a `step`.
 *
 * @example const tools = [readKpi, requireApproval(applyConfig)];
 */
export function requireApproval<Tool extends StructuredToolInterface>(tool: Tool, options: ApprovalOptions = {}): Tool {
  const inner = (tool as Guarded)[GUARD]; // any tool may carry one
  const by = options.by === undefined ? inner?.options.by : checkRole(options.by);
  // A tool that always asks, as a destructive MCP tool does, must not ask twice, unless it is another role that it asks.
  if (inner && !inner.options.when && by === (inner.options.by ?? by)) {
    return guardTool(inner.tool as Tool, { ...inner.options, ...options, by, when: undefined }, tool.name); // of its type
  }
  return guardTool(tool, options, tool.name);
}

/** As `requireApproval`. A verdict holds only for the tool with this `identity`, whichever has its name by then. */
export function guardTool<Tool extends StructuredToolInterface>(
  tool: Tool,
  options: ApprovalOptions,
  identity: string,
): Tool {
  const invoke: Invoke = (input, config) =>
    invokeGated(guarded, input, config, (input, config) => invokeCleared(tool, input, config));
  const guarded: Tool = copyTool(tool, { invoke, call: invoke, [GUARD]: { tool, options, identity } });
  return guarded;
}

/** A tool of the same class, with some members replaced. */
export function copyTool<Tool extends StructuredToolInterface>(tool: Tool, members: object): Tool {
  const copy = Object.assign(Object.create(Object.getPrototypeOf(tool)), tool, members);
  // A remote agent's tool has its schema as a getter, which follows that agent's card.
  const schema = Object.getOwnPropertyDescriptor(tool, "schema");
  return schema?.get ? Object.defineProperty(copy, "schema", schema) : copy;
}

/** Marks a tool while its guard starts it. The hook that looks may be that of another copy of this package. */
const CLEARED = Symbol.for("bradk.cleared");

/** Invokes a tool whose call has been through its gate. */
function invokeCleared(tool: StructuredToolInterface, input: unknown, config?: RunnableConfig): Promise<unknown> {
  Reflect.set(globalThis, CLEARED, tool);
  try {
    return tool.invoke(input, config);
  } finally {
    Reflect.set(globalThis, CLEARED, undefined);
  }
}

/** The tool, as `view` makes it, for a call that has been through its gate already. */
export function withoutGuard(guarded: Guarded, view = (tool: Guarded) => tool): StructuredToolInterface {
  const tool = view(guarded[GUARD]?.tool ?? guarded);
  const invoke: Invoke = (input, config) => invokeCleared(tool, input, config);
  return Object.create(tool, { invoke: { value: invoke } });
}

/** Whether the `invoke` that is starting comes from the tool's own guard. */
export function isCleared(tool: object): boolean {
  return Reflect.get(globalThis, CLEARED) === tool;
}

/** Calls `invoke` once the call has passed any gate. A refusal is the call's result. */
export async function invokeGated(
  tool: StructuredToolInterface,
  input: unknown,
  config: RunnableConfig | undefined,
  invoke: Invoke,
): Promise<unknown> {
  const fields = Object.fromEntries(typeof input === "object" && input ? Object.entries(input) : [["input", input]]);
  const isToolCall = fields.type === "tool_call";
  const args = isToolCall ? fields.args : fields;
  const active = activeRun();
  const reviewed = active && isToolCall ? reviewOf(active, { id: fields.id, name: tool.name, args }) : undefined;
  const gate = gateFor(tool, args, reviewed);
  if (!gate) return invoke(input, config);
  const errorResult = (content: string) =>
    isToolCall ? new ToolMessage({ content, name: tool.name, tool_call_id: fields.id, status: "error" }) : content;
  const refused = (verdict: Verdict) => errorResult(refusalText(tool.name, verdict));
  const verdict = await gate.decide();
  if (!verdict.approved) return refused(verdict);
  // Named like the verdict, by the arguments alone: a model that is asked again gives the same call a new id.
  const name = `approved ${digest(gate.identity, args)}`;
  const call = async (edit: Verdict["arguments"]) => {
    const inStep = carriedIntoStep(config, getConfig());
    if (!edit || !isToolCall) return invoke(edit ?? input, inStep);
    const result = await invoke({ ...fields, args: structuredClone(edit) }, inStep).catch((error) => {
      if (isControlFlow(error) || getConfig()?.signal?.aborted) throw error;
      // Thrown on, it would reach the model without the note.
      return errorResult(`Error: ${redactorOf().text(messageOf(error))}`);
    });
    return withEditNote(result, edit);
  };
  const start = () => gate.run(name, call, refused);
  const notRun = (failed: string) => errorResult(notRunText(tool.name, failed));
  const result = await (active && reviewed ? inTurn(active.run, reviewed, start, notRun) : start());
  return isToolCall ? answering(fields.id, result) : result;
}

/** A recorded result as the answer to the call that has this id now. */
export function answering(id: string, result: unknown): unknown {
  if (!ToolMessage.isInstance(result) || result.tool_call_id === id) return result;
  const { content, artifact, status, name } = result;
  return new ToolMessage({ content, artifact, status, name, tool_call_id: id });
}
