import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Audit } from "../src/chaos/audit.js";
import { auditSchedule } from "../src/chaos/schedule-audit.js";

beforeEach(() => void vi.useFakeTimers({ now: 0, toFake: ["Date"] }));
afterEach(() => void vi.useRealTimers());

const call = (step, kind, more?) => (audit) => audit.called({ name: `j.worker.${step}`, kind, replica: "a", ...more });
const at = (time) => () => vi.setSystemTime(time);
const shown = (time) => (audit) =>
  audit.waits.shown("j", { metadata: { waiting: { until: new Date(time).toISOString() } } });
const takes = (step, meantFor) => call(step, "take_event", { event: `j.worker.${meantFor}` });
const keyed = (step, key) => call(step, "read_kpi", { key });
const started = (taskId) => (audit) => audit.started({ role: "worker", taskId, query: "j sleep" });
const usage = (calls) => ({ total_tokens: 10 * calls });
const billed = (own, passedUp, total) => (audit) => {
  for (const step of [0, 2]) audit.called({ name: `j.supervisor.${step}`, kind: "model", replica: "a" });
  const metadata = { usage_total: usage(total), usage_by_agent: { supervisor: usage(own), worker: usage(passedUp) } };
  audit.billed("j", { metadata }, { metadata: { usage_total: usage(3) } });
};
/** Each task is its tick, its creation and its end, in seconds. */
const fired =
  (...tasks) =>
  (audit) => {
    const inMs = tasks.map((times) => times.map((time) => time * 1000));
    const all = inMs.map(([tick, createdAt, endedAt]) => ({ tick, createdAt, startedAt: createdAt, endedAt }));
    auditSchedule("worker", all, audit);
  };

test.each([
  ["a whole sleep", [call(0, "model"), shown(2100), shown(2100), at(2100), call(1, "sleep")], []],
  ["a short sleep", [call(0, "model"), at(1999), call(1, "sleep")], ["wokeEarly"]],
  ["a sleep that ends before its deadline", [call(0, "model"), at(2050), call(1, "sleep"), shown(2100)], ["wokeEarly"]],
  ["a second deadline", [shown(2100), shown(2200)], ["movedDeadline"]],
  ["events in order", [takes(1, 1), takes(3, 3)], []],
  ["an event taken twice", [takes(1, 1), takes(3, 1)], ["doubledEvent"]],
  ["an event passed over", [takes(1, 3)], ["lostEvent"]],
  ["a tool run again under its key", [keyed(1, "a"), keyed(1, "a"), keyed(3, "b")], []],
  ["a tool run again under another", [keyed(1, "a"), keyed(1, "b")], ["wrongKey"]],
  ["two calls with one key", [keyed(1, "a"), keyed(3, "a")], ["wrongKey"]],
  ["a task that starts again", [started("t"), started("t")], []],
  ["a second task for a job", [started("t"), started("u")], ["doubledTask"]],
  ["a bill that adds up", [billed(2, 3, 5)], []],
  ["a worker's share that is behind", [billed(2, 2, 4)], ["wrongUsage"]],
  ["a total that is not the sum", [billed(2, 3, 8)], ["wrongUsage"]],
  ["ticks that are skipped, and one made up", [fired([1, 1, 3.5], [4, 20, 22.5], [23, 23, 25])], []],
  ["a tick that is passed over", [fired([1, 1, 3.5], [5, 5, 7])], ["lostTick"]],
  ["a tick with two tasks", [fired([1, 1, 3], [1, 3, 5])], ["doubledTick"]],
  ["a tick while a task is open", [fired([1, 1, 3], [2, 2, 4])], ["doubledTick"]],
  ["two ticks made up", [fired([4, 20, 22], [5, 22, 24])], ["doubledTick"]],
])("the chaos script's verdict on %s", (_case, happenings, faults) => {
  const audit = new Audit();
  for (const happen of happenings) happen(audit);
  expect(audit.faults.map(({ fault }) => fault)).toEqual(faults);
});
