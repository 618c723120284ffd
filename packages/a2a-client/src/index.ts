export { a2aConnector, type ConnectA2AOptions, connectA2A } from "./connect.js";
export type {
  A2AArtifact,
  A2AConnection,
  A2AInspection,
  A2AMessage,
  A2ARequestOptions,
  A2ATaskMessage,
  A2AUpdate,
} from "./connection.js";
