import { randomUUID } from "node:crypto";
import { digest } from "../digest.js";
import { BradkError } from "../errors.js";
import { askQuestion } from "../human/ask.js";
import { type Part, textOf } from "../parts.js";
import { requireRun } from "../run/current-run.js";
import type { Run } from "../run/run.js";
import { step } from "../run/step.js";
import type { RemoteMessage } from "./connectors.js";
import { exchange } from "./exchange.js";
import type { AgentDependency, RemoteCallOptions, RemoteResult } from "./remote-agent.js";

/** Where a call goes. It is recorded before anything is sent, so that a replay sends the same message. */
interface Route {
  /** The remote task's key in the ledger. */
  source: string;
  contextId: string;
  replyTo?: RemoteMessage["replyTo"];
}

const handedBack = (agent: AgentDependency) => `question of ${agent.settings.name}`;

function routeFor(run: Run, agent: AgentDependency, source: string): Route {
  // Only `converse` writes this entry, and it writes a Route or null.
  const open = run.journal.readPlain(handedBack(agent))?.value as Route | null | undefined;
  if (open) return open;
  // Derived, so that every replica picks the same one, and an agent that is called in a circle does not wait for itself.
  const contextId = digest(run.agent.name, run.job.contextId, agent.settings.name);
  const inUse =
    run.busyContexts.has(contextId) ||
    Object.values(run.progress.remoteTasks).some((task) => task.contextId === contextId);
  // A conversation runs one task at a time, so a call that overlaps another gets one of its own.
  const route = { source, contextId: inUse ? digest(contextId, run.job.taskId, source) : contextId };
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
  return step(`call ${name}`, async () => {
    const { run, config } = requireRun("Calling a remote agent");
    const id = randomUUID();
    let agent: AgentDependency;
    try {
      agent = await find();
    } catch (error) {
      if (BradkError.is(error, "dependency_unreachable")) return { taskStatus: "unreachable", content: error.message };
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
  });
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
  for (let round = 0; ; round++) {
    const { source, ...address } = route;
    const message = { ...address, parts, messageId: digest(run.job.taskId, key, round) };
    const result = await step("exchange", () => exchange({ agent, source, message, activityId, onStatus }));
    if (result.errorCode === "depth_exceeded")
      await run.orStop(Promise.reject(new BradkError("depth_exceeded", result.content)));

    // A worker that lost our caller's credential needs only a message that carries it.
    const wantsCredential = result.taskStatus === "auth-required" && agent.settings.forwardCredential;
    const asks = result.taskStatus === "input-required" || wantsCredential;
    const next = {
      source,
      contextId: result.contextId ?? route.contextId,
      replyTo: { taskId: result.taskId, questionId: result.question?.id },
    };
    if (!asks || !(relayQuestions || wantsCredential)) {
      if (asks || route.replyTo) await run.journal.writePlain(handedBack(agent), asks ? next : null);
      run.busyContexts.delete(ownContext);
      return result;
    }
    route = next;
    const { answer } = askQuestion("relay", {
      ...result.question,
      problem: undefined, // the remote agent's text already says it
      id: digest(source, result.question?.id ?? round),
      text: result.content,
    });
    parts = [typeof answer === "string" ? { kind: "text", text: answer } : { kind: "data", data: { resume: answer } }];
  }
}
