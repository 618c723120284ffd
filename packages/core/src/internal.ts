// What bradk's other packages use of this one. Programs should not import it.
export { pathText, plainWords } from "./config/parse-settings.js";
export { nearPath, readTextFile } from "./config/text-file.js";
export { EventRewriter } from "./data/event-rewriter.js";
export { jsonReady } from "./data/json-ready.js";
export {
  largeIntegersIn,
  largeIntegerText,
  parseExact,
  quoteLargeIntegers,
  roundedText,
  tooLargeText,
} from "./data/large-integers.js";
export { digest } from "./digest.js";
export { isControlFlow, messageOf } from "./errors.js";
export { toHumanMessage } from "./graph/messages-program.js";
export { setupScope } from "./graph/setup-scope.js";
export { type Action, describeActions, unfinishedMessages } from "./human/actions.js";
export { withoutGuard } from "./human/approval.js";
export { gateFor, isGuarded, notRunText, refusalText } from "./human/gate.js";
export { expiryOf, type Pause, QUESTION_EXPIRED } from "./human/question.js";
export { readReply, type Verdict, verdictOf } from "./human/reply.js";
export { checkMiddleware } from "./model/check-middleware.js";
export { hintMessage, opensTurn, withContent, withNote } from "./model/hints.js";
export { endingOf, finishReason, incompleteReply } from "./model/reply-ending.js";
export { importOptional } from "./optional-package.js";
export { resumeValue, textOf } from "./parts.js";
export { cancelRemoteTasks } from "./remote/cancel-remote.js";
export { cardFromWire } from "./remote/card.js";
export { legalToolName } from "./remote/tool-policy.js";
export {
  billToWire,
  FIND_METHOD,
  findParams,
  GRANT_METHOD,
  MIN_RESEND_ID_LENGTH,
  messageMetadata,
  needsToWire,
  questionToWire,
  reportFromWire,
  shareToWire,
  TEAM_EXTENSION,
  usageToWire,
  wireShare,
  wireTerms,
} from "./remote/wire.js";
export type { LiveEvent } from "./run/events.js";
export type { Job, Outcome, Progress } from "./run/job.js";
export { OBSERVED_TAG, observeModelCall } from "./run/model-call.js";
export { recordedCall } from "./run/recorded-call.js";
export {
  admit,
  beginToolRound,
  noteTrimmed,
  outboundHeaders,
  pauseForCredential,
  previewState,
  rememberField,
  toolResultLimit,
} from "./run/run-hooks.js";
export { type Engine, engineOf } from "./run/runner.js";
export type { OpenTask } from "./run/stuck-task.js";
export { redactorOf } from "./secrets/agent-secrets.js";
export { findSecrets } from "./secrets/find-secrets.js";
export { Redactor } from "./secrets/redactor.js";
export { LocalQueue } from "./store/local-queue.js";
export { reassignment } from "./store/reassignment.js";
export { conversationKey, fromColumn, toColumn } from "./store/stored-text.js";
export { LONGEST_TIMER_MS, unlessAborted } from "./timers.js";
export { checkToolSchema } from "./tool-schema.js";
export { addUsage, NO_USAGE, sumBills } from "./usage/bill.js";
export { tighter } from "./usage/budget.js";
