import { randomUUID } from "node:crypto";
import { digest } from "../digest.js";
import { BradkError, invalidGraph } from "../errors.js";
import { takesPart } from "../media-types.js";
import { type Part, queryOf } from "../parts.js";
import { requireRun } from "../run/current-run.js";
import type { Run } from "../run/run.js";
import { innerStep, recordedCall } from "../run/step.js";
import { firstIdOf } from "../run/task.js";
import type { EntryFields } from "../run/timeline.js";
import type { RemoteMessage } from "../team/messages.js";
import { refreshCard } from "./card-refresh.js";
import type { AgentDependency } from "./dependency.js";
import { type AgentCall, exchange, type Outgoing } from "./exchange.js";
import { type Answer, relay } from "./relay.js";
import {
  isAnswered,
  RemoteAgentError,
  type RemoteCallOptions,
  type RemoteResult,
  refusesFiles,
} from "./remote-agent.js";
import { relayedId } from "./remote-tasks.js";

/** Where a call goes. It is recorded before anything is sent, so that a replay sends the same message. */
interface Route {
  /** The remote task's key in the ledger. */
  source: string;
  contextId: string;
  replyTo?: RemoteMessage["replyTo"];
}

const handedBack = (agent: AgentDependency) => `question of ${agent.settings.name}`;

/** The remote task whose question was handed back to the graph, and which its next call of that agent answers. */
function openQuestion(run: Run, agent: AgentDependency): Route | undefined {
  return run.journal.readPlain<Route | null>(handedBack(agent))?.value ?? undefined;
}

/** Notes that the remote task at `source` waits for the graph's `reply`, or, with undefined, that it no longer does. */
async function handBack(run: Run, agent: AgentDependency, source: string, reply: Route | undefined): Promise<void> {
  const open = openQuestion(run, agent);
  if (open?.source === source || (reply && !open)) await run.journal.writePlain(handedBack(agent), reply ?? null);
  else if (reply) {
    const problem = `Two calls of ${agent.name} asked at once, so a reply could go to the wrong one.`;
    const fix = "Let bradk relay the questions, or call that agent one call at a time.";
    throw invalidGraph(`${problem} ${fix}`);
  }
}

const sideContext = (run: Run, source: string) => digest(firstIdOf(run.task), source, "context");

function routeFor(run: Run, agent: AgentDependency, source: string): Route {
  const open = openQuestion(run, agent);
  // Derived, so that every replica picks the same one, and an agent that is called in a circle does not wait for itself.
  // The remote agent sees only us, so the thread and the caller's name keep two owners of one contextId apart there.
  const { caller, threadId } = run.job;
  const contextId = digest(run.agent.name, caller?.name, threadId, agent.settings.name);
  // A conversation runs one task at a time, so a call that overlaps another gets one of its own.
  const isOpen = Object.values(run.remoteTasks).some((task) => task.contextId === contextId);
  const fresh = { source, contextId: isOpen || run.busyContexts.has(contextId) ? sideContext(run, source) : contextId };
  const route = open && !run.busyContexts.has(open.contextId) ? open : fresh;
  run.busyContexts.add(route.contextId);
  return route;
}

const isFailure = (result: RemoteResult) => !isAnswered(result.taskStatus) && result.taskStatus !== "auth-required";

const saidIn = ({ content, parts = [] }: RemoteResult) => content || queryOf({ parts });

function endOfCall(result: RemoteResult): EntryFields {
  return isFailure(result) ? { status: "failed", error: { message: result.content } } : { output: saidIn(result) };
}

/** Options of a call. */
export interface CallOptions extends RemoteCallOptions {
  /** Its first part is a typed value. */
  isTyped?: boolean;
  /** Why that value must not be sent. A call that began under an earlier schema goes on all the same. */
  misfit?: BradkError;
}

/** An agent that takes only text, as the Python kit's do, would pass over a data part. It gets the JSON as text. */
function asTaken({ connection }: AgentDependency, parts: Part[]): Part[] {
  const [first, ...rest] = parts;
  const modes = connection?.card.defaultInputModes;
  if (first?.kind !== "data" || !Array.isArray(modes) || takesPart(modes.map(String), first)) return parts;
  return [{ kind: "text", text: JSON.stringify(first.data) }, ...rest];
}

/** See `RemoteAgent.call`. */
export async function callAgent(
  name: string,
  find: () => Promise<AgentDependency>,
  parts: Part[],
  { isTyped, misfit, ...options }: CallOptions,
): Promise<RemoteResult> {
  requireRun("Calling a remote agent");
  let officialName = name;
  // Named by the message, so that calls made side by side cannot swap results in a replay.
  const identity = { kind: `call ${name}`, name: `call ${name} ${digest(parts)}` };
  const result = await recordedCall(
    identity,
    async (): Promise<RemoteResult> => {
      const { run, config } = requireRun("Calling a remote agent");
      const { output, journal, timeline } = run;
      const input = queryOf({ parts });
      const entryId = journal.places.of(config);
      const entry = { kind: "agent", parent: timeline.parentOf(config), input, attempt: 0 } as const;
      let agent: AgentDependency;
      try {
        agent = await find();
      } catch (error) {
        if (!BradkError.is(error, "dependency_unreachable")) throw error;
        if (misfit) throw misfit;
        const unreachable = { taskStatus: "unreachable", content: error.message } as const;
        return timeline.span(entryId, { ...entry, name }, async () => unreachable, endOfCall);
      }
      officialName = agent.name;
      const id = randomUUID();
      output.start({ type: "agent", id, parentId: output.activityAt(config), name: agent.name, input });
      try {
        const key = journal.nextKey(config, "remote task");
        const work = async () => {
          if (isTyped) await agent.connect().catch(() => {}); // the exchange reports it
          const call = { ...options, agent, activityId: id, entryId, parts: isTyped ? asTaken(agent, parts) : parts };
          const result = await converse(run, call, key, misfit);
          // Its schema may have changed, and a model's next call is then made with the new one.
          if (result.taskStatus === "rejected") await refreshCard(agent.connection);
          return result;
        };
        const result = await timeline.span(entryId, { ...entry, name: agent.name }, work, endOfCall);
        output.finish(id, isAnswered(result.taskStatus) ? { output: saidIn(result) } : { error: result.content });
        return result;
      } catch (error) {
        output.fail(id, error);
        throw error;
      }
    },
    { isFailure },
  );
  if (isAnswered(result.taskStatus)) return result;
  throw new RemoteAgentError(officialName, result);
}

/** The codes with which a bradk agent refuses a reply, and leaves its task as it was. */
const REPLY_REFUSALS = ["not_waiting", "not_allowed"];

/** Sends the message, then each answer to the questions that come back, until the remote task ends. */
async function converse(run: Run, call: AgentCall, key: string, misfit?: BradkError): Promise<RemoteResult> {
  const { agent, parts, relayQuestions = true } = call;
  let route = await innerStep("route", () => (misfit ? Promise.reject(misfit) : routeFor(run, agent, key)));
  const ownContext = route.contextId;
  run.busyContexts.add(ownContext);
  let credentialResent = false;
  let answer: Answer = { parts };
  /** The last message that the remote task took. */
  let taken: Outgoing | undefined;
  for (let round = 0; ; round++) {
    const { source, ...address } = route;
    const { action, elsewhere, ...said } = answer;
    const message = { ...address, ...said, messageId: digest(firstIdOf(run.task), key, round) };
    const asked = route.replyTo?.questionId;
    let result = elsewhere
      ? undefined
      : await innerStep("exchange", () => send(run, call, source, message, action), { isFailure });
    // Other kits have no codes for it, as when a task has gone on by itself after a sign-in.
    const isDeclined =
      result?.taskStatus === "failed" && !result.taskId && route.replyTo?.taskId && agent.connection?.follow;
    const refusal = taken && result && (isRefusedReply(result) || isDeclined) ? result.content : undefined;
    // The question was answered there, or this answer will not do. Either way the task there says what comes next.
    if (!result || refusal) {
      const again = { ...(taken ?? message), takenBy: route.replyTo?.taskId };
      result = await innerStep("follow", () => exchange(call, source, again), { isFailure });
    } else taken = message;
    if (result.errorCode === "depth_exceeded") throw run.control.stop(new BradkError("depth_exceeded", result.content));

    // An earlier process of ours left a question open in that conversation, and nobody can answer it now.
    // A retry fails instead of being rejected, and must not start afresh.
    const isHeld = result.errorCode === "conversation_waiting" && result.taskStatus === "rejected";
    if (isHeld && route.contextId !== sideContext(run, key)) {
      route = { source, contextId: sideContext(run, key) };
      continue;
    }

    const needsAuth = result.taskStatus === "auth-required" && result.taskId !== undefined;
    const wantsCredential = needsAuth && agent.settings.forwardCredential;
    const asks = result.taskStatus === "input-required" || wantsCredential || (needsAuth && relayQuestions);
    const next = {
      source,
      contextId: result.contextId ?? route.contextId,
      replyTo: { taskId: result.taskId, questionId: result.question?.id },
    };
    if (!asks || !(relayQuestions || wantsCredential)) {
      // A reply that was refused for its files leaves the question open.
      if (!refusesFiles(result)) await handBack(run, agent, source, asks ? next : undefined);
      run.busyContexts.delete(ownContext);
      // It is not the call's own message that was refused, so that must not be sent again without its files.
      return round > 0 && route.replyTo && refusesFiles(result) ? { ...result, errorCode: "remote_error" } : result;
    }
    route = next;
    // A bradk worker that has lost a credential needs only a message that carries it.
    credentialResent =
      needsAuth && result.question?.id !== undefined && !result.question.needsAuth && !credentialResent;
    const problem =
      refusal && asked === result.question?.id ? `${agent.name} did not take that answer. ${refusal}` : "";
    const id = result.question?.id
      ? relayedId(source, result.question.id)
      : run.journal.questionId(relayedId(source, round));
    answer = credentialResent
      ? { parts: [{ kind: "text", text: "Go on." }] }
      : await relay(call, source, result, { id, problem });
  }
}

const isRefusedReply = (result: RemoteResult) =>
  !result.taskId && (REPLY_REFUSALS.includes(result.errorCode ?? "") || refusesFiles(result));

/** Makes the exchange. Until the worker says more, it may or may not have had an approval. */
async function send(run: Run, call: AgentCall, source: string, message: Outgoing, approved: Answer["action"]) {
  if (!approved) return exchange(call, source, message);
  const { id, ...action } = approved;
  if ((run.actions.all[id]?.outcome ?? "not-run") === "not-run") run.actions.set(id, { ...action, outcome: "unknown" });
  const result = await exchange(call, source, message);
  const isStillOpen = isRefusedReply(result) || result.question?.id === message.replyTo?.questionId;
  if (isStillOpen && message.replyTo?.questionId) run.actions.set(id, { ...action, outcome: "not-run" });
  return result;
}
