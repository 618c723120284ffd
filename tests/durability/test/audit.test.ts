import { expect, test } from "vitest";
import { Audit } from "../src/chaos/audit.js";

const call = (name, kind = "model", replica = "a") => ({ name: `j.${name}`, kind, replica });
const ANSWER = "<j.worker.1> <j.worker.2> <j.supervisor.2>";

/** The faults that the chaos script finds in a task that went well but for `twist`. */
function faultsOf(twist, task = {}) {
  const audit = new Audit();
  for (const name of ["supervisor.0", "worker.0"]) audit.called(call(name));
  audit.approving("j", "first");
  audit.called(call("worker.1", "apply_config"));
  twist(audit);
  for (const name of ["worker.2", "supervisor.2"]) audit.called(call(name));
  audit.ended("j apply_config", {
    state: "completed",
    text: ANSWER,
    metadata: { usage_total: { total_tokens: 40 } },
    ...task,
  });
  return audit.faults.map(({ fault }) => fault);
}

const nothing = () => {};
const applyAfter = (question) => (audit) => {
  audit.approving("j", question);
  audit.called(call("worker.1", "apply_config"));
};
const recordedAndRepeated = (audit) => {
  audit.handedOver({ taskId: "t", replica: "b", recovered: true, recorded: ["j.supervisor.0"] });
  audit.called(call("supervisor.0"));
};
const wakesAndRepeats = (times) => (audit) => {
  audit.woken("a");
  for (let n = 0; n < times; n++) audit.called(call("worker.0"));
};

test.each([
  ["a clean run", nothing, {}, []],
  ["an action run again on a fresh approval", applyAfter("second"), {}, []],
  ["an action run again on the old approval", applyAfter("first"), {}, ["ranWithoutApproval"]],
  ["a step run again after a later one", (audit) => audit.called(call("worker.0")), {}, ["repeatedRecordedStep"]],
  ["a step run again that the store holds", recordedAndRepeated, {}, ["repeatedRecordedStep"]],
  ["one late call from a replica that wakes", wakesAndRepeats(1), {}, []],
  ["a second one", wakesAndRepeats(2), {}, ["repeatedRecordedStep"]],
  ["a task that never ends", nothing, { state: "working" }, ["lost"]],
  ["another task's answer", nothing, { text: ANSWER.replaceAll("j", "k") }, ["wrongAnswer"]],
  ["usage that was lost", nothing, { metadata: { usage_total: { total_tokens: 30 } } }, ["wrongUsage"]],
  ["usage counted twice", nothing, { metadata: { usage_total: { total_tokens: 50 } } }, ["wrongUsage"]],
])("the chaos script's verdict on %s", (_case, twist, task, faults) => {
  expect(faultsOf(twist, task)).toEqual(faults);
});
