import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startTraceReceiver, TestClient } from "@bradk/testing";
import { expect, onTestFinished, test } from "vitest";
import { assemble } from "../src/members.js";
import { bundledTeam } from "./bundled-team.js";

test("the team's processes send one connected trace, with no prompt in it", { timeout: 180_000 }, async () => {
  await using traces = await startTraceReceiver();
  const DATA_DIR = await mkdtemp(join(tmpdir(), "team-trace-"));
  const ports = { PORT: "0", MONITORING_PORT: "0", TUNING_PORT: "0", NETWORK_PORT: "0" };
  const members = [];
  const stop = () => Promise.all(members.map(({ child, closed }) => [child.kill(), closed][1]));
  onTestFinished(() => stop().then(() => rm(DATA_DIR, { recursive: true })));
  const { member } = await bundledTeam();
  let log = "";
  const urls = await assemble({ ...process.env, ...ports, ...traces.env, DATA_DIR }, async (name, env) => {
    const cwd = join(import.meta.dirname, "..");
    const child = spawn(process.execPath, [member, name], { cwd, env, stdio: ["ignore", "pipe", "inherit", "ipc"] });
    members.push({ child, closed: once(child, "close") });
    child.stdout.on("data", (text) => {
      log += text;
    });
    return (await once(child, "message"))[0];
  });

  const client = new TestClient(urls.supervisor);
  const done = await client.reply(await client.send("Fix the slow cell-2, aardvark"), "yes");
  expect(done.text).toContain("I changed the tilt of cell-2");
  await stop();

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

  const taskLines = log.split("\n").filter((line) => line.includes("taskId"));
  expect(new Set(taskLines.map((line) => JSON.parse(line).traceId))).toEqual(new Set([root.traceId]));
});
