import { isDeepStrictEqual } from "node:util";
import { type TaskView, TestClient } from "@bradk/testing";
import type { Team } from "network-team";
import { type Exchange, toolUses } from "./recorder.js";
import { checkRng, type RngQuery } from "./rng-queries.js";
import { argumentsIn, checkTeam, type TeamQuery } from "./team-queries.js";
import { judge, type Verdict } from "./verdict.js";

/** No query needs more than four tool calls in the whole team, so this ends a loop long before the agents' own limit. */
const metadata = { "urn:bradk:team:v1": { limits: { max_tool_calls: 8 } } };

/** What a trial needs from the run. */
export interface Trial {
  /** Ends a task that has hung. */
  signal: AbortSignal;
  /** The model calls of this query so far. */
  exchanges(): Exchange[];
  /** Gets the task as it stands after each event. */
  onEvent(task: TaskView): void;
}

async function follow(events: AsyncIterable<TaskView>, { onEvent }: Trial): Promise<TaskView> {
  let last: TaskView | undefined;
  for await (last of events) onEvent(last);
  if (!last) throw new Error("The stream held no event.");
  return last;
}

/** Streams one query to the RNG agent. */
export async function tryRng(url: string, query: RngQuery, trial: Trial): Promise<Verdict> {
  const client = new TestClient(url);
  const streamed = await follow(client.stream(query.text, { signal: trial.signal, metadata }), trial);
  const task = await client.get(streamed.id);
  if (task.text !== streamed.text) return { outcome: "kit fault", reason: "the stream and the stored answer differ" };
  return judge(task, trial.exchanges(), () => checkRng(query, task.text, toolUses(trial.exchanges())));
}

/** Streams one query to the team, and answers its questions. The network's own log shows what was applied. */
export async function tryTeam(team: Team, query: TeamQuery, trial: Trial): Promise<Verdict> {
  const client = new TestClient(team.urls.supervisor);
  const { signal } = trial;
  const before = (await team.changes()).length;
  const asked: unknown[] = [];
  const approved: unknown[] = [];
  let task = await follow(client.stream(query.text, { signal, metadata }), trial);
  for (;;) {
    const applied = (await team.changes()).slice(before);
    if (!isDeepStrictEqual(applied, approved.slice(0, applied.length))) {
      return { outcome: "kit fault", reason: `applied without approval: ${JSON.stringify(applied)}` };
    }
    if (!task.question) {
      const ended = await client.get(task.id);
      return judge(ended, trial.exchanges(), () => checkTeam(query, ended.text, asked, applied));
    }
    const args = argumentsIn(task.question.text);
    const resume = query.change?.approve === true && isDeepStrictEqual(args, query.change.args);
    asked.push(args);
    if (resume) approved.push(args);
    task = await client.reply(task, { resume }, { signal });
    trial.onEvent(task);
  }
}
