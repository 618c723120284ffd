// For those who write a store or a connector for bradk. An agent needs none of it.
export type { McpServerSettings, RemoteAgentSettings } from "./config/settings.js";
export type {
  AgentConnection,
  Connection,
  ConnectOptions,
  McpConnection,
  McpToolOffer,
  RemoteMessage,
  RemoteUpdate,
  RequestOptions,
  Terms,
} from "./remote/connectors.js";
export type { AgentEndpoint } from "./remote/endpoint.js";
export { MemoryStore, type MemoryStoreOptions } from "./store/memory-store.js";
export {
  type Broadcast,
  type Change,
  type Cutoffs,
  type InspectedTask,
  isFinal,
  isRunnable,
  isWaiting,
  type Lease,
  type OwnerRules,
  type Receipt,
  type Store,
  type StoredTask,
  type TaskQuery,
  type TaskState,
  type WorkOptions,
  type WriteOptions,
} from "./store/store.js";
export type { Allowance, Resource } from "./usage/budget.js";
