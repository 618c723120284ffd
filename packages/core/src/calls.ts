// For a package that calls models and tools inside a run, as @bradk/llm and @bradk/prebuilt do.
export { jsonReady } from "./json-ready.js";
export { largeIntegerText, roundedText } from "./data/large-integers.js";
export { toHumanMessage } from "./graph/messages-program.js";
export { setupScope } from "./graph/setup-scope.js";
export { unfinishedMessages } from "./questions/actions.js";
export { withoutGuard } from "./human/approval.js";
export { gateFor, isGuarded, notRunText, refusalText } from "./human/gate.js";
export type { Verdict } from "./questions/reply.js";
export { checkMiddleware } from "./model/check-middleware.js";
export { hintMessage, opensTurn, withContent, withNote } from "./model/hints.js";
export { endingOf, finishReason, incompleteReply } from "./model/reply-ending.js";
export { legalToolName } from "./remote/tool-policy.js";
export { OBSERVED_TAG, observeModelCall } from "./run/model-call.js";
export { recordedCall } from "./run/recorded-call.js";
export { admit, beginToolRound, noteTrimmed, previewState, rememberField, toolResultLimit } from "./run/ambient-run.js";
export { checkToolSchema } from "./model/tool-schema.js";
