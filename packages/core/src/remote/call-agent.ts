import { randomUUID } from "node:crypto";
import { digest } from "../digest.js";
import { BradkError } from "../errors.js";
import { askQuestion } from "../human/ask.js";
import { verdictOf } from "../questions/reply.js";
import { type Part, textOf } from "../parts.js";
import { requireRun } from "../run/current-run.js";
import { recordedCall } from "../run/recorded-call.js";
import type { Run } from "../run/run.js";
import { step } from "../run/step.js";
import { relayedId } from "./cancel-remote.js";
import type { RemoteMessage } from "./connectors.js";
import { exchange } from "./exchange.js";
import { type AgentDependency, RemoteAgentError, type RemoteCallOptions, type RemoteResult } from "./remote-agent.js";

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
  // Only `handBack` writes this entry, and it writes a Route or null.
  return (run.journal.readPlain(handedBack(agent))?.value as Route | null | undefined) ?? undefined;
}

/** Notes that the remote task at `source` waits for the graph's `reply`, or, with undefined, that it no longer does. */
async function handBack(run: Run, agent: AgentDependency, source: string, reply: Route | undefined): Promise<void> {
  const open = openQuestion(run, agent);
  if (open?.source === source || (reply && !open)) await run.journal.writePlain(handedBack(agent), reply ?? null);
  else if (reply) {
    const fix = "Let bradk relay the questions, or call that agent one call at a time.";
    throw new BradkError(
      "invalid_graph",
      `Two calls of ${agent.name} asked at once, so a reply could go to the wrong one. ${fix}`,
    );
  }
}

const sideContext = (run: Run, source: string) => digest(run.job.taskId, source, "context");

function routeFor(run: Run, agent: AgentDependency, source: string): Route {
  const open = openQuestion(run, agent);
  // Derived, so that every replica picks the same one, and an agent that is called in a circle does not wait for itself.
  // The remote agent sees only us, so the thread and the caller's name keep two owners of one contextId apart there.
  const contextId = digest(
    run.agent.name,
    run.job.caller?.name,
    run.job.threadId ?? run.job.contextId,
    agent.settings.name,
  );
  const inUse =
    run.busyContexts.has(contextId) ||
    Object.values(run.progress.remoteTasks).some((task) => task.contextId === contextId);
  // A conversation runs one task at a time, so a call that overlaps another gets one of its own.
  const fresh = { source, contextId: inUse ? sideContext(run, source) : contextId };
  const route = open && !run.busyContexts.has(open.contextId) ? open : fresh;
  run.busyContexts.add(route.contextId);
  return route;
}

/** See `RemoteAgent.call`. */
export async function callAgent(
  name: string,
  find: () => Promise<AgentDependency>,
  parts: Part[],
  options: RemoteCallOptions,
): Promise<RemoteResult> {
  requireRun("Calling a remote agent");
  let officialName = name;
  // Named by the message, so that calls made side by side cannot swap results in a replay.
  const result = await recordedCall(
    { kind: `call ${name}`, name: `call ${name} ${digest(parts)}` },
    async (): Promise<RemoteResult> => {
      const { run, config } = requireRun("Calling a remote agent");
      const id = randomUUID();
      let agent: AgentDependency;
      try {
        agent = await find();
        officialName = agent.name;
      } catch (error) {
        if (BradkError.is(error, "dependency_unreachable"))
          return { taskStatus: "unreachable", content: error.message };
        throw error;
      }
      run.observer.start({
        type: "agent",
        id,
        parentId: run.observer.activityAt(config),
        name: agent.name,
        input: textOf(parts),
      });
      try {
        const result = await converse(
          run,
          agent,
          run.journal.nextKey(config, "remote task"),
          { parts, activityId: id },
          options,
        );
        const answered = result.taskStatus === "completed" || result.taskStatus === "input-required";
        run.observer.finish(id, answered ? { output: result.content } : { error: result.content });
        return result;
      } catch (error) {
        run.observer.fail(id, error);
        throw error;
      }
    },
  );
  if (result.taskStatus === "completed" || result.taskStatus === "input-required") return result;
  throw new RemoteAgentError(officialName, result);
}

/** Sends the message, then each answer to the questions that come back, until the remote task ends. */
async function converse(
  run: Run,
  agent: AgentDependency,
  key: string,
  { parts, activityId }: { parts: Part[]; activityId: string },
  { relayQuestions = true, onStatus }: RemoteCallOptions,
): Promise<RemoteResult> {
  let route = await step("route", () => routeFor(run, agent, key));
  const ownContext = route.contextId;
  run.busyContexts.add(ownContext);
  let credentialResent = false;
  for (let round = 0; ; round++) {
    const { source, ...address } = route;
    const message = { ...address, parts, messageId: digest(run.job.taskId, key, round) };
    const result = await step("exchange", () => exchange({ agent, source, message, activityId, onStatus }));
    if (result.errorCode === "depth_exceeded")
      await run.orStop(Promise.reject(new BradkError("depth_exceeded", result.content)));

    // An earlier process of ours left a question open in that conversation, and nobody can answer it now.
    if (result.errorCode === "conversation_waiting" && route.contextId !== sideContext(run, key)) {
      route = { source, contextId: sideContext(run, key) };
      continue;
    }

    // A worker that lost our caller's credential needs only a message that carries it.
    const wantsCredential = result.taskStatus === "auth-required" && agent.settings.forwardCredential;
    const asks = result.taskStatus === "input-required" || wantsCredential;
    const next = {
      source,
      contextId: result.contextId ?? route.contextId,
      replyTo: { taskId: result.taskId, questionId: result.question?.id },
    };
    if (!asks || !(relayQuestions || wantsCredential)) {
      await handBack(run, agent, source, asks ? next : undefined);
      run.busyContexts.delete(ownContext);
      return result;
    }
    route = next;
    // Only bradk's questions have an id. One that comes straight back is more than a lost credential, so it is relayed.
    credentialResent = wantsCredential && result.question?.id !== undefined && !credentialResent;
    if (credentialResent) {
      parts = [{ kind: "text", text: "Go on." }];
      continue;
    }
    const { id, answer } = askQuestion("relay", {
      ...result.question,
      problem: undefined, // the remote agent's text already says it
      id: relayedId(source, result.question?.id ?? round),
      text: result.content,
    });
    // Until the worker says more, it may or may not have had the approval.
    const approval = verdictOf(answer)?.approved && !run.actions.all[id] ? result.question?.approval : undefined;
    if (approval) run.actions.set(id, { ...approval, outcome: "unknown" });
    parts = [typeof answer === "string" ? { kind: "text", text: answer } : { kind: "data", data: { resume: answer } }];
  }
}
