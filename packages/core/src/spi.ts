// For those who write a store or a connector for bradk. An agent needs none of it.
export { decodeText, isTextType } from "./data/decode-text.js";
export { parseExact, quoteLargeIntegers } from "./data/large-integers.js";
export { digest } from "./digest.js";
export { messageOf } from "./errors.js";
export { isJsonObject, jsonIn, lenient, withCamelKeys } from "./json.js";
export { portableSchema } from "./model/portable-schema.js";
export { type Backoff, backoffMs } from "./net/backoff.js";
export { ConnectionMonitor, type MonitorOptions } from "./net/connection-monitor.js";
export {
  type BodyOptions,
  guardedBody,
  isEventStream,
  MAX_MESSAGE_BYTES,
  mergeHeaders,
  sendRequest,
} from "./net/guarded-fetch.js";
export { type HttpResponse, httpRequest, LOOPBACK } from "./net/http-request.js";
export { Outage, parseRetryAfter } from "./net/outage.js";
export { LONGEST_TIMER_MS, sleep, unlessAborted } from "./net/signals.js";
export { type RequestTls, secureContextOf, type TlsFiles } from "./net/tls.js";
export { tlsRefusal } from "./net/tls-refusal.js";
export { resumeValue, textOf } from "./parts.js";
export { verdictOf } from "./questions/reply.js";
export { cardFromWire } from "./remote/card.js";
export type {
  AgentConnection,
  Connection,
  ConnectOptions,
  McpConnection,
  McpToolOffer,
  RequestOptions,
} from "./remote/connectors.js";
export { type Answered, type Attempt, callWithQuestions, type Elicitation } from "./remote/elicitation.js";
export type { AgentEndpoint, EndpointUpdate } from "./remote/endpoint.js";
export { outputMisfit } from "./remote/output-schema.js";
export { outboundHeaders, redactorOf } from "./run/ambient-run.js";
export { hideIssuedSecret } from "./secrets/redactor.js";
export { pathText, plainWords } from "./settings/parse-settings.js";
export type { McpServerSettings, RemoteAgentSettings } from "./settings/settings.js";
export { migrateCheckpoints } from "./store/format-1-checkpoints.js";
export { ITEM_PAGE, type Items, type StoredItem } from "./store/items.js";
export { LocalQueue } from "./store/local-queue.js";
export { MemoryStore, type MemoryStoreOptions } from "./store/memory-store.js";
export { TASKS_TO_MOVE, unassignedBatches } from "./store/reassignment.js";
export {
  addSpending,
  COPY_STEPS,
  type CountRow,
  conversationKey,
  countsOf,
  fromColumn,
  fromRunRow,
  holderKey,
  IS_STEP,
  OWNER_COUNTS,
  type RunRow,
  type SqlDialect,
  type SqlQuery,
  stepRows,
  taskColumns,
  toColumn,
} from "./store/sql-format.js";
export { SqlItems, type SqlWrite } from "./store/sql-items.js";
export { readOpenTasks, SqlReader } from "./store/sql-reader.js";
export {
  type Broadcast,
  type Change,
  type Cutoffs,
  FINAL_STATES,
  type Holder,
  type InsertOptions,
  type InspectedTask,
  inboxOf,
  isFinal,
  isRunnable,
  isWaiting,
  type Lease,
  type LeaseWrite,
  OPEN_STATES,
  type OwnerRules,
  PAGE_BYTES,
  type PieceChange,
  type Position,
  type ReadPieces,
  type Receipt,
  type Spending,
  type Store,
  type StoredTask,
  type TaskCounts,
  type TaskQuery,
  type TaskState,
  type WorkOptions,
  type WriteOptions,
} from "./store/store.js";
export type { RemoteMessage, RemoteTerms, RemoteUpdate } from "./team/messages.js";
export {
  asProperty,
  type PublishedSchemas,
  publishedSchemas,
  SCHEMAS_EXTENSION,
  schemasExtension,
} from "./team/schemas-wire.js";
export { type TimelineEntry, wireTimeline } from "./team/timeline-wire.js";
export {
  EVENT_METHOD,
  eventParams,
  FIND_METHOD,
  findParams,
  GRANT_METHOD,
  MIN_RESEND_ID_LENGTH,
  messageMetadata,
  reportFromWire,
  shareToWire,
  TEAM_EXTENSION,
  TIMELINE_METHOD,
  timelineParams,
} from "./team/wire.js";
export { addUsage, NO_USAGE } from "./usage/bill.js";
export type { Allowance, Resource } from "./usage/budget.js";
