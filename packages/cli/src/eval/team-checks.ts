// The checks on the tools of a whole team. The test kit reads the timeline, so that a case and a test agree.
import { importOptional } from "@bradk/core/runtime";
import { messageOf } from "@bradk/core/spi";
import type { TaskTimeline } from "@bradk/testing";
import { oneLine } from "../terminal.js";
import type { Caller } from "./callers.js";
import type { Case, Expectation } from "./cases.js";
import { error, fail, type Problem, quoted } from "./checks.js";

const KEYS = ["ran", "did-not-run", "ran-after-approval"] as const;

const hasTeamChecks = (expect: Expectation) => KEYS.some((key) => expect[key].length > 0);
const testKit = () => importOptional("@bradk/testing", () => import("@bradk/testing"));

/** Throws if the cases have such checks and the test kit is not installed, before a run is paid for. */
export async function requireTestKit(cases: Case[]): Promise<void> {
  if (cases.some(({ turns }) => turns.some(({ expect }) => hasTeamChecks(expect)))) await testKit();
}

/** A task, its caller, and the official names of the team's agents by their folders. */
export interface TeamTask {
  id: string | undefined;
  requester: Caller;
  agents: Record<string, string> | undefined;
}

/** Every rule on the team's tools that the task has broken so far. */
export async function checkTeam(expect: Expectation, task: TeamTask, signal: AbortSignal): Promise<Problem[]> {
  if (!hasTeamChecks(expect)) return [];
  const { id, requester, agents } = task;
  if (!id) return [error("The agent made no task, so there is no timeline to check.")];
  const client = new (await testKit()).TestClient(requester.agent.endpoint.href, {
    headers: requester.headers,
    agents,
  });
  let timeline: TaskTimeline;
  try {
    timeline = await client.timeline(id, { signal });
  } catch (cause) {
    return [error(`The task's timeline could not be read: ${oneLine(messageOf(cause), 300)}`)];
  }

  const calls = oneLine(String(timeline).replaceAll("\n", "; "), 600);
  /** `wrong` says what the tool did in place of what was expected. */
  const check = ({ tool, agent, args }: Expectation["did-not-run"][number], wrong: () => string | false): Problem[] => {
    try {
      const found = wrong();
      const subject = `${tool}${agent ? ` of ${agent}` : ""}${args ? ` with ${quoted(args)}` : ""}`;
      return found ? [fail(`${subject} ${found}. All calls: ${calls}`)] : [];
    } catch (cause) {
      return [error(messageOf(cause))];
    }
  };
  const miscounted = (query: Expectation["did-not-run"][number], times: number | undefined) => {
    if (times === undefined) return !timeline.ran(query) && "did not run";
    const { length } = timeline.runs(query);
    return length !== times && `ran ${length} ${length === 1 ? "time" : "times"}, not ${times}`;
  };
  return [
    ...expect.ran.flatMap(({ times, ...query }) => check(query, () => miscounted(query, times))),
    ...expect["did-not-run"].flatMap((query) => check(query, () => timeline.ran(query) && "ran")),
    ...expect["ran-after-approval"].flatMap(({ times, by, ...query }) => {
      const unapproved = () =>
        !timeline.ranAfterApproval({ ...query, by }) && `ran with no approval${by ? ` by ${by}` : ""}`;
      return check(query, () => miscounted(query, times) || unapproved());
    }),
  ];
}
