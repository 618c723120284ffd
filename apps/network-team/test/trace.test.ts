import { startTraceReceiver, TestClient } from "@bradk/testing";
import { expect, test } from "vitest";
import { startTeam } from "./rig.js";

test("the team's processes send one connected trace, with no prompt in it", { timeout: 180_000 }, async () => {
  await using traces = await startTraceReceiver();
  const team = await startTeam(traces.env);
  const as = (token) => new TestClient(team.output.match(/supervisor at (\S+)\./)[1], { token });
  const asked = await as(team.tokens.ENGINEER_TOKEN).send("Fix the slow cell-2, aardvark");
  expect((await as(team.tokens.LEAD_TOKEN).reply(asked, "yes")).text).toContain("I changed the tilt of cell-2");
  team.child.kill();
  await team.exited;

  const { spans } = traces;
  const [root, ...others] = spans.filter(({ parentSpanId }) => !parentSpanId);
  expect({ root: root.name, others }).toEqual({ root: "invoke_agent Network Supervisor", others: [] });
  const above = (span) => (span === root ? [] : [parentOf(span), ...above(parentOf(span))]);
  const parentOf = (span) => spans.find(({ spanId }) => spanId === span.parentSpanId);
  for (const span of spans) expect([span, ...above(span)].at(-1).traceId).toBe(span.traceId);

  const change = spans.find(({ name }) => name === "execute_tool apply_change");
  expect([change, ...above(change)].map(({ name, resource }) => `${resource["service.name"]}: ${name}`)).toEqual([
    "Tuning Agent: execute_tool apply_change",
    "Tuning Agent: node tune",
    "Tuning Agent: invoke_agent Tuning Agent",
    "Network Supervisor: invoke_agent Tuning Agent",
    "Network Supervisor: execute_tool call_tuning_agent",
    "Network Supervisor: node act",
    "Network Supervisor: invoke_agent Network Supervisor",
    "Network Supervisor: invoke_agent Network Supervisor",
  ]);
  const modelUsers = spans
    .filter(({ name }) => name.startsWith("chat "))
    .map(({ resource }) => resource["service.name"]);
  expect(new Set(modelUsers)).toEqual(new Set(["Network Supervisor", "Monitoring Agent", "Tuning Agent"]));
  // Words of the request, the instructions, the arguments, the results and the answer.
  expect(JSON.stringify(traces.requests)).not.toMatch(/aardvark|cell-2|radio|tilt|throughput|healthy/i);

  const taskLines = team.output.split("\n").filter((line) => line.includes("taskId"));
  expect(new Set(taskLines.map((line) => /"traceId":"(\w+)"/.exec(line)?.[1]))).toEqual(new Set([root.traceId]));
});
