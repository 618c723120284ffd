import { setTimeout as sleep } from "node:timers/promises";
import { BradkError } from "@bradk/core";
import { reportFromWire, unlessAborted } from "@bradk/core/spi";
import type { MessageInput, SendOptions, TaskView, TestClient } from "@bradk/testing";
import type { z } from "zod";
import { activityEvent } from "../activity.js";

/** A call to a tool or to a remote agent. */
export interface Call {
  name: string;
  input?: unknown;
}

/** What one turn did. */
export interface Observation {
  task: TaskView;
  /** The answer; for a task that did not complete, the question or the reason. */
  text: string;
  /** Undefined when the agent does not show what it does. */
  calls?: { tools: Call[]; agents: Call[] };
  /** Undefined when the agent reports no usage. */
  tokens?: number;
  /** The agents of the team whose tokens are missing from `tokens`. */
  unreported: string[];
  seconds: number;
}

type TurnOptions = SendOptions & { signal: AbortSignal };

/** Talks to an agent. Without `streams`, each message is sent and waited for. */
export interface Subject {
  client: TestClient;
  streams: boolean;
  isBradk: boolean;
  /** Cancels a task if it can, and never rejects. */
  cancel(taskId: string): Promise<unknown>;
}

const POLL_MS = 200;
const isRunning = ({ state }: TaskView) => state === "working" || state === "submitted";

function endsAnArtifact({ kind, raw }: TaskView): boolean {
  const { append, lastChunk } = Object(Reflect.get(Object(raw), "artifactUpdate") ?? raw);
  return kind === "artifact-update" && (lastChunk === true || !append);
}

/** An agent may answer a send before its task has ended, whatever it is asked. */
async function sendAndWait(
  client: TestClient,
  input: MessageInput,
  options: TurnOptions,
  onTask: (task: TaskView) => void,
): Promise<TaskView> {
  const { signal } = options;
  let task = await client.send(input, { ...options, blocking: true });
  while (isRunning(task)) {
    onTask(task);
    await sleep(POLL_MS, undefined, { signal });
    task = await unlessAborted(client.get(task.id), signal);
  }
  return task;
}

/** Sends one message and watches its task until it ends or asks. `onTask` gets each new view of the task. */
export async function observeTurn(
  { client, streams, isBradk }: Subject,
  input: MessageInput,
  options: TurnOptions,
  onTask: (task: TaskView) => void,
): Promise<Observation> {
  const started = performance.now();
  const activities = new Map<string, z.output<typeof activityEvent>>();
  let [task, tokens, unreported]: [TaskView | undefined, number | undefined, string[]] = [undefined, undefined, []];
  for await (task of streams ? client.stream(input, options) : [await sendAndWait(client, input, options, onTask)]) {
    onTask(task);
    const activity = activityEvent.safeParse(task.metadata.activity).data;
    if (activity) activities.set(activity.id, { ...activities.get(activity.id), ...activity });
    const spent = reportFromWire("", { usage: task.metadata.usage }).usage;
    if (spent) tokens = (tokens ?? 0) + spent.totalTokens;
    const { bill } = reportFromWire("", task.metadata);
    if (bill) unreported = Object.keys(bill.byAgent).filter((name) => bill.byAgent[name] === null);
  }
  // The Python kit's 0.3 releases end their stream at the answer. With a bradk agent, that means a cut.
  if (task && !isBradk && endsAnArtifact(task)) task = { ...task, state: "completed" };
  if (!task || isRunning(task)) {
    throw new BradkError("remote_error", "The agent stopped reporting before the task had ended.");
  }
  const seen = [...activities.values()];
  // A tool that stopped to ask has not run yet. An agent that asks has been called.
  const tools = seen.filter(({ type, paused }) => type === "tool" && !paused);
  const agents = seen.filter(({ type }) => type === "agent");
  return {
    task,
    text: task.state === "completed" ? task.text || task.statusText : task.statusText,
    // Every run has a node, so an agent that shows anything has shown something.
    calls: seen.length > 0 ? { tools, agents } : undefined,
    tokens,
    unreported,
    seconds: (performance.now() - started) / 1000,
  };
}
