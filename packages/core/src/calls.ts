// For a package that calls models and tools inside a run, as @bradk/llm and @bradk/prebuilt do.

export { largeIntegerText, roundedText } from "./data/large-integers.js";
export { ambientHealth } from "./graph/ambient-health.js";
export { toHumanMessage } from "./graph/messages-graph.js";
export { setupScope } from "./graph/setup-scope.js";
export { withoutGuard } from "./human/approval.js";
export { withEditNote } from "./human/edits.js";
export { gateFor, isGuarded, notRunText } from "./human/gate.js";
export { jsonReady } from "./json-ready.js";
export { ambientConfig, withAmbientConfig, withoutAmbientConfig } from "./langgraph/ambient-config.js";
export { OBSERVED_TAG } from "./langgraph/callback-handlers.js";
export { withExactResult } from "./langgraph/exact-tool.js";
export { modelKind } from "./langgraph/model-kind.js";
export { takesPart } from "./media-types.js";
export { checkMiddleware } from "./model/check-middleware.js";
export { hintMessage, opensTurn, withContent, withNote } from "./model/hints.js";
export { messageText } from "./model/message-text.js";
export { isProviderFault } from "./model/provider-fault.js";
export { endingOf, finishReason, incompleteReply } from "./model/reply-ending.js";
export { throughMiddleware } from "./model/through-middleware.js";
export { type RawToolCall, repairCall, uniqueCallId, type ValidToolCall, withCalls } from "./model/tool-call-repair.js";
export { checkToolSchema } from "./model/tool-schema.js";
export { type AnswerForm, answerForm } from "./model/typed-answer.js";
export { onNextBeat } from "./net/beat.js";
export type { HealthCheck } from "./net/health.js";
export { refusalText, unfinishedMessages } from "./questions/actions.js";
export type { Verdict } from "./questions/reply.js";
export { refusesFiles } from "./remote/remote-agent.js";
export { serverInstructions } from "./remote/server-instructions.js";
export { legalToolName } from "./remote/tool-policy.js";
export {
  admit,
  beginToolRound,
  noteSkippedCall,
  noteTrimmed,
  previewState,
  rememberField,
  toolResultLimit,
} from "./run/ambient-run.js";
export { callersFiles, describeFile, taskFiles } from "./run/attach-file.js";
export { choiceOf } from "./run/choice.js";
export { observeModelCall } from "./run/model-call.js";
export { misfitInput } from "./run/program.js";
export { innerStep, recordedCall } from "./run/step.js";
export { type NamedFile, namedFiles } from "./run/task-files.js";
export { valueIn } from "./state/typed-message.js";
export { type TypedSchemas, type TypedValue, typedSchemas, typedValue } from "./state/typed-value.js";
