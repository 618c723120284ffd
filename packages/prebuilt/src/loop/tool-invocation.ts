import { BradkError, currentRun, isControlFlow } from "@bradk/core";
import {
  admit,
  innerStep,
  throughMiddleware,
  type ValidToolCall,
  withExactResult,
  withoutGuard,
} from "@bradk/core/calls";
import { digest, messageOf } from "@bradk/core/spi";
import type { Middleware, ToolCallRequest } from "@bradk/llm";
import type { ToolMessage } from "@langchain/core/messages";
import { type StructuredToolInterface, ToolInputParsingException } from "@langchain/core/tools";
import { getConfig, isCommand } from "@langchain/langgraph";
import { schemaProblem } from "./call-problems.js";
import { hasFailed } from "./tool-outcomes.js";
import { errorResult, resultOf } from "./tool-result.js";

/**
 * Runs one call inside each `wrapToolCall`. The call has been approved if it had to be, so one run with its arguments
 * skips the tool's approval guard. Any other run goes to the guarded tool.
 */
export async function invokeWithMiddleware(middleware: readonly Middleware[], { tool, toolCall }: ToolCallRequest) {
  const unguarded = withoutGuard(tool, withExactResult);
  const layers = middleware.filter(({ wrapToolCall }) => wrapToolCall);
  if (layers.length === 0) return invoke(unguarded, toolCall);

  let approved: StructuredToolInterface | undefined = unguarded;
  const results = new Set<ToolMessage>();
  const innermost = async (request: ToolCallRequest) => {
    const isAsApproved = request.tool === tool && digest(request.toolCall.args) === digest(toolCall.args);
    const target = (isAsApproved && approved) || request.tool;
    if (isAsApproved) approved = undefined;
    const { args } = request.toolCall;
    // A step of its own, so that the tool does not run again when middleware pauses after it.
    const result = await innerStep(`run ${digest(target.name, args)}`, () => invoke(target, { ...toolCall, args }), {
      isTry: true,
      isFailure: hasFailed,
    });
    results.add(result);
    return result;
  };
  const wrapped = throughMiddleware("wrapToolCall", layers, innermost);
  // The copy keeps middleware from editing the history, or the arguments that were approved.
  const result = await wrapped({ tool, toolCall: structuredClone(toolCall) });
  return results.has(result) ? result : resultOf(toolCall, result);
}

async function invoke(tool: StructuredToolInterface, call: ValidToolCall): Promise<ToolMessage> {
  await admit("tool");
  const run = currentRun();
  try {
    // No config is passed, so that the tool gets its step's. The copy keeps a tool from editing the history.
    const output = await withExactResult(tool).invoke(structuredClone(call));
    if (isCommand(output)) throw new Error("it returned a LangGraph Command, which this loop cannot apply.");
    return resultOf(call, output);
  } catch (error) {
    if (run?.signal.aborted || getConfig()?.signal?.aborted) throw error;
    // With neither signal aborted, what was canceled is something of the tool's own, such as an agent that it ran.
    if (isControlFlow(error) && !BradkError.is(error, "canceled")) throw error;
    const problem = error instanceof ToolInputParsingException && (await schemaProblem(tool, call.args));
    if (problem) return errorResult(call, problem);
    run?.logger.warn({ err: error, tool: tool.name }, `The tool ${tool.name} failed, and the model was told.`);
    return errorResult(call, `${tool.name} failed: ${messageOf(error)}`);
  }
}
