import { ToolMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import type { StructuredToolInterface } from "@langchain/core/tools";
import { getConfig, isGraphInterrupt } from "@langchain/langgraph";
import { digest } from "../digest.js";
import { requireRun } from "../run/current-run.js";
import { carriedIntoStep } from "../run/pregel-config.js";
import { step } from "../run/step.js";
import { askQuestion } from "./ask.js";
import { type Verdict, verdictOf } from "./reply.js";

/** Options of `requireApproval`. */
export interface ApprovalOptions {
  /** Asks only for the calls whose arguments this is true of. They are as the model wrote them, not yet validated. */
  when?(args: Record<string, unknown>): boolean;
  /** How long the question stays open. The default is `limits.question-timeout`. */
  expiresInMs?: number;
}

/** One call that needs a person's approval. */
export interface Gate {
  /** The tool without its guard. */
  tool: StructuredToolInterface;
  /** Returns the verdict, or pauses the run for it. */
  decide(): Verdict;
  /**
   * Runs an approved call as the step `name`. If a crash cut it short, its outcome is unknown, so the person is asked
   * again; `refused` gives the result when they then say no.
   */
  run<T>(name: string, call: () => Promise<T>, refused: (verdict: Verdict) => T): Promise<T>;
}

const GUARD = Symbol.for("bradk.approval");
type Guard = { tool: StructuredToolInterface; options: ApprovalOptions; identity: string };
type Guarded = StructuredToolInterface & { [GUARD]?: Guard };

/** What the model is told about a call that a person refused. */
export function refusalText(tool: string, { reason }: Verdict): string {
  return `The user refused this call of ${tool}${reason ? ` (${reason})` : ""}, so it was not run. Do not try it again.`;
}

/** The gate that this call has to pass, or undefined when it needs no approval. */
export function gateFor(guarded: Guarded, args: Record<string, unknown>): Gate | undefined {
  const guard = guarded[GUARD];
  if (!guard || guard.options.when?.(args) === false) return undefined;
  const { tool, options, identity } = guard;
  const decide = (preface = ""): Verdict => {
    // The arguments are part of the key, so a verdict can never apply to other ones.
    const { answer } = askQuestion(`approval ${digest(identity, args)}`, {
      text: `${preface}Approve ${tool.name} with arguments ${JSON.stringify(args)}? Answer yes or no.`,
      approval: { tool: tool.name, arguments: args },
      expiresInMs: options.expiresInMs,
    });
    return verdictOf(answer) ?? { approved: false };
  };
  const unknownOutcome = `The agent stopped while ${tool.name} was running, so it may or may not have taken effect. `;
  return {
    tool,
    decide: () => decide(),
    run: (name, call, refused) =>
      step(name, async () => {
        const { run, config } = requireRun("A tool that needs approval");
        let marker = run.journal.nextKey(config, "started");
        while (run.journal.readPlain(marker)?.value) {
          const verdict = decide(unknownOutcome);
          const reason = "an earlier attempt was cut short, and may have taken effect";
          if (!verdict.approved) return refused({ reason, ...verdict });
          marker = run.journal.nextKey(config, "started");
        }
        await run.journal.writePlain(marker, true);
        try {
          return await call();
        } catch (error) {
          // A tool that stops to ask something was not cut short.
          if (isGraphInterrupt(error)) await run.journal.writePlain(marker, false);
          throw error;
        }
      }),
  };
}

/**
 * Returns a copy of `tool` that runs only after a person has approved the exact arguments. The guard is in the tool,
 * so it holds whoever calls it: a `ReActLoop`, LangGraph's `ToolNode` or your own node.
 *
 * @example const tools = [readKpi, requireApproval(applyConfig)];
 */
export function requireApproval<Tool extends StructuredToolInterface>(tool: Tool, options: ApprovalOptions = {}): Tool {
  const inner = (tool as Guarded)[GUARD]; // any tool may carry one
  // A tool that always asks, as a destructive MCP tool does, must not ask twice.
  if (inner && !inner.options.when) {
    return guardTool(inner.tool as Tool, { ...inner.options, ...options, when: undefined }, tool.name); // of its type
  }
  return guardTool(tool, options, tool.name);
}

/** As `requireApproval`. A verdict holds only for the tool with this `identity`, whichever has its name by then. */
export function guardTool<Tool extends StructuredToolInterface>(
  tool: Tool,
  options: ApprovalOptions,
  identity: string,
): Tool {
  const invoke = async (input: unknown, config?: RunnableConfig): Promise<unknown> => {
    const fields = Object.fromEntries(typeof input === "object" && input ? Object.entries(input) : [["input", input]]);
    const isToolCall = fields.type === "tool_call";
    const args = isToolCall ? fields.args : fields;
    const gate = gateFor(guarded, args);
    if (!gate) return tool.invoke(input, config);
    const call = () => tool.invoke(input, carriedIntoStep(config, getConfig()));
    const refused = (verdict: Verdict) => {
      const content = refusalText(tool.name, verdict);
      return isToolCall
        ? new ToolMessage({ content, name: tool.name, tool_call_id: fields.id, status: "error" })
        : content;
    };
    const verdict = gate.decide();
    if (!verdict.approved) return refused(verdict);
    // Named like the verdict, by the arguments alone: a model that is asked again gives the same call a new id.
    const result = await gate.run(`approved ${digest(identity, args)}`, call, refused);
    if (!isToolCall || !ToolMessage.isInstance(result) || result.tool_call_id === fields.id) return result;
    const { content, artifact, status, name } = result;
    return new ToolMessage({ content, artifact, status, name, tool_call_id: fields.id });
  };
  const guarded: Tool = Object.assign(Object.create(Object.getPrototypeOf(tool)), tool, {
    invoke,
    call: invoke,
    [GUARD]: { tool, options, identity },
  });
  return guarded;
}
