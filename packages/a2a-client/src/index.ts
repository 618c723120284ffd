export { a2aConnector, type ConnectA2AOptions, connectA2A } from "./connect.js";
export type { A2AConnection, A2AMessage, A2ARequestOptions, A2AUpdate } from "./connection.js";
