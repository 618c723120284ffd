// For a package that serves agents: the task runtime, and what it takes to start one. An agent needs none of it.
export { largeIntegersIn, tooLargeText } from "./data/large-integers.js";
export { engineOf } from "./graph/runner.js";
export { importOptional } from "./optional-package.js";
export { describeActions } from "./questions/actions.js";
export { expiryOf, type Pause, QUESTION_EXPIRED } from "./questions/question.js";
export { readReply, verdictOf } from "./questions/reply.js";
export { cancelRemoteTasks } from "./remote/cancel-remote.js";
export { pauseForCredential } from "./run/ambient-run.js";
export type { Engine } from "./run/engine.js";
export type { LiveEvent } from "./run/events.js";
export type { Job, Outcome, Progress } from "./run/job.js";
export { findSecrets } from "./secrets/find-secrets.js";
export { Redactor } from "./secrets/redactor.js";
export { nearPath, readTextFile } from "./settings/text-file.js";
export { billToWire, needsToWire, questionToWire, usageToWire, wireShare, wireTerms } from "./team/wire.js";
export { sumBills } from "./usage/bill.js";
export { tighter } from "./usage/budget.js";
