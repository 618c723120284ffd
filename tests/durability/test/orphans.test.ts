import { Agent } from "@bradk/prebuilt";
import { ScriptedModel } from "@bradk/testing";
import { expect } from "vitest";
import { Cable } from "../src/rig/cable.js";
import { deployer, logging, oneNode } from "./deployed.js";
import { test } from "./with-rig.js";

/** A supervisor whose worker has spent 12 tokens and is still working, and of whose task it has heard nothing. */
async function unheard(rig) {
  const llm = new ScriptedModel([
    { toolCalls: [{ name: "read" }], usage: { inputTokens: 10, outputTokens: 2 } },
    { hang: true },
  ]);
  const worker = await deployer(rig, rig.place("memory"))(new Agent({ llm, tools: [logging("read", [])] }), "Worker");
  const cable = await new Cable(new URL(worker.url)).start();
  rig.defer(() => cable.close());
  const deploy = deployer(rig, rig.place("sqlite"), { remoteAgents: [{ name: "worker", url: cable.url }] });
  const graph = (name) =>
    oneNode(async (_state, config) => (await config.remoteAgent("worker").call("Fix")).content, name);
  const client = await deploy(graph("work"));
  cable.freeze("client");
  const { id } = await client.send("go", { blocking: false });
  await expect.poll(() => llm.requests.length).toBe(2);
  const expectEndedAndBilled = async (client) => {
    await expect.poll(async () => (await worker.list()).map(({ state }) => state)).toEqual(["canceled"]);
    await expect.poll(async () => (await client.get(id)).metadata.usage_total.total_tokens).toBe(12);
  };
  return { id, client, cable, redeploy: () => deploy(graph("renamed")), expectEndedAndBilled };
}

test("a worker that answers only after the cancel is canceled, and billed", async ({ rig }) => {
  const { id, client, cable, expectEndedAndBilled } = await unheard(rig);
  expect((await client.cancel(id)).state).toBe("canceled");
  cable.mend();
  await expectEndedAndBilled(client);
});

test("so is one whose supervisor died before it heard of the task, and never sent the message again", async ({
  rig,
}) => {
  const { id, cable, redeploy, expectEndedAndBilled } = await unheard(rig);
  const restarting = redeploy();
  cable.cut();
  cable.mend();
  const client = await restarting;
  expect((await client.cancel(id)).state).toBe("canceled");
  await expectEndedAndBilled(client);
});
