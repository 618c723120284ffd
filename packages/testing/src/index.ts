export { type Cassette, type CassetteOptions, withCassette } from "./cassette/cassette.js";
export type { SavedTask } from "./cassette/recording.js";
export type { SavedCalls } from "./cassette/saved-task.js";
export { type SecretsOptions, withoutSecrets } from "./cassette/secrets.js";
export type { TaskTimeline, ToolQuery, ToolRun } from "./client/task-timeline.js";
export type { TaskState, TaskView } from "./client/task-view.js";
export {
  type MessageInput,
  RpcError,
  type SendOptions,
  TestClient,
  type TestClientOptions,
} from "./client/test-client.js";
export { type MockAgent, startMockAgent } from "./mock-agent/mock-agent.js";
export type {
  MockAgentMessage,
  MockAgentOptions,
  MockAgentRequest,
  MockAgentScript,
  MockAgentState,
  MockAgentStep,
} from "./mock-agent/script.js";
export {
  type MockMcpCall,
  type MockMcpServer,
  type MockMcpServerOptions,
  type MockMcpTool,
  type MockMcpTools,
  startMockMcpServer,
} from "./mock-mcp/mock-mcp-server.js";
export type {
  ModelFile,
  ModelMessage,
  ModelReply,
  ModelRequest,
  ModelScript,
  ScriptOptions,
  ScriptUsage,
} from "./model/script.js";
export { ScriptedModel } from "./model/scripted-model.js";
export type { ModelServerOptions, ProviderName } from "./model/server-options.js";
export { type ModelRefusal, type ModelServer, startModelServer } from "./model-server/model-server.js";
export { startTeam, type TestTeam, type TestTeamOptions } from "./team/start-team.js";
export { startTestClock, type TestClock, type TestClockOptions } from "./test-clock.js";
export { type ReceivedSpan, startTraceReceiver, type TraceReceiver } from "./trace-receiver.js";
