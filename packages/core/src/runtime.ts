// For a package that serves agents: the task runtime, and what it takes to start one. An agent needs none of it.
export { largeIntegersIn, tooLargeText } from "./data/large-integers.js";
export { invalidConfig, RateLimited } from "./errors.js";
export { engineOf } from "./graph/runner.js";
export { type HealthBoard, healthOf, PROCESS_BOARD } from "./net/health-board.js";
export { importOptional } from "./optional-package.js";
export { queryOf, toInput } from "./parts.js";
export type { Approval } from "./questions/actions.js";
export { waitingOf } from "./questions/wait.js";
export { remoteTasksOf } from "./remote/remote-tasks.js";
export { awaitWorkerSchemas, type ExpectedSchemas, expectedSchemas, workerMisfits } from "./remote/worker-schemas.js";
export {
  approvalsOf,
  billOf,
  type Notice,
  requesterOf,
  shownState,
  type Task,
  type TaskMessage,
  type UntoldQuestion,
  type Webhook,
  type WebhookConfig,
  waitsOf,
} from "./run/task.js";
export type { Submission } from "./runtime/admission.js";
export { rightsOf } from "./runtime/authorize.js";
export { ByteBudget } from "./runtime/byte-budget.js";
export { format1Owners } from "./runtime/format-1-owners.js";
export type { RunListener, RuntimeListener } from "./runtime/listener.js";
export { idText } from "./runtime/message-checks.js";
export { type AuthMethod, ownerOf, type Sender } from "./runtime/sender.js";
export { bytesToView, loaded, previewOf, type TaskView, withResults } from "./runtime/task-content.js";
export type { TaskPage } from "./runtime/task-lists.js";
export { TaskRepository } from "./runtime/task-repository.js";
export { TaskService, type Watched } from "./runtime/task-service.js";
export type { Interests, TaskUpdate } from "./runtime/watcher.js";
export { afterTry, hasTriesLeft, isDue, withWebhook } from "./runtime/webhooks.js";
export { findSecrets } from "./secrets/find-secrets.js";
export { Redactor } from "./secrets/redactor.js";
export { callerName, plainName } from "./settings/auth-settings.js";
export { settingsAsWritten } from "./settings/parse-settings.js";
export {
  parseTeam,
  readTeam,
  type Team,
  type TeamMember,
  teamName,
  teamVariable,
} from "./settings/team-file.js";
export { type TeamAgent, tokenHolders } from "./settings/team-settings.js";
export { nearPath, readTextFile } from "./settings/text-file.js";
export { approvalToWire, questionToWire, waitingToWire } from "./team/question-wire.js";
export { billToWire, needsToWire, usageToWire, wireShare } from "./team/wire.js";
