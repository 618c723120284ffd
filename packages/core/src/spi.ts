// For those who write a server, a store, a connector or a workflow for bradk. An agent needs none of it.
export { pathText, plainWords } from "./config/parse-settings.js";
export type { McpServerSettings, RemoteAgentSettings } from "./config/settings.js";
export { nearPath, readTextFile } from "./config/text-file.js";
export { digest } from "./digest.js";
export { isControlFlow, messageOf } from "./errors.js";
export { toHumanMessage } from "./graph/messages-program.js";
export { type SetupScope, setupScope } from "./graph/setup-scope.js";
export { type Gate, gateFor, refusalText } from "./human/approval.js";
export { expiryOf, type Pause, QUESTION_EXPIRED } from "./human/question.js";
export { readReply, type Verdict, verdictOf } from "./human/reply.js";
export { importOptional } from "./optional-package.js";
export { resumeValue, textOf } from "./parts.js";
export { cancelRemoteTasks } from "./remote/cancel-remote.js";
export { cardFromWire } from "./remote/card.js";
export type {
  AgentConnection,
  Connection,
  ConnectOptions,
  McpConnection,
  RemoteMessage,
  RemoteUpdate,
  RequestOptions,
  Terms,
} from "./remote/connectors.js";
export type { AgentEndpoint } from "./remote/endpoint.js";
export { legalToolName } from "./remote/mcp-tools.js";
export {
  billToWire,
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
export type { ProgressEvent } from "./run/events.js";
export type { Job, Outcome, Progress, RemoteTask, RunStorage } from "./run/job.js";
export { admit, outboundHeaders, previewState, rememberField, toolResultLimit } from "./run/run-hooks.js";
export { type Engine, engineOf } from "./run/runner.js";
export { LocalQueue } from "./store/local-queue.js";
export { MemoryStore, type MemoryStoreOptions } from "./store/memory-store.js";
export {
  type Broadcast,
  type Change,
  type Cutoffs,
  isFinal,
  isRunnable,
  isWaiting,
  type Lease,
  type Receipt,
  type Store,
  type StoredTask,
  type TaskQuery,
  type TaskState,
  type WorkOptions,
  type WriteOptions,
} from "./store/store.js";
export { fromColumn, toColumn } from "./store/stored-text.js";
export { LONGEST_TIMER_MS, unlessAborted } from "./timers.js";
export { checkToolSchema } from "./tool-schema.js";
export { addUsage, type Ledger, NO_USAGE, sumBills } from "./usage/bill.js";
export { type Allowance, type Resource, type Sponsor, tighter } from "./usage/budget.js";
