import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { TestClient } from "@bradk/testing";
import { expect, it } from "vitest";
import { bundled } from "../../../vitest.bundled.js";
import { bradk, card, folder } from "./rig.js";

const agent = pathToFileURL(await bundled(join(import.meta.dirname, "fixtures/asking-agent.ts")));

it("names each open task that new code could not carry on, beside the running agent, and changes nothing", async () => {
  const directory = folder({ "agent.json": card, "main.mjs": `import "${agent}";` });
  const running = bradk([], { cwd: directory, env: { PORT: "0" }, script: "main.mjs" });
  const client = new TestClient((await running.prints(/Serving (\S+) now/))[1]);
  const [early, late] = [await client.send("early"), await client.send("late")];
  const asleep = await client.send("asleep", { blocking: false });
  await expect.poll(async () => (await client.get(asleep.id)).metadata.waiting?.kind).toBe("timer");
  const before = await client.list();

  const stuckWith = async (env) => {
    const { code, stdout } = await bradk(["doctor", directory, "--tasks", "--json"], { env }).done;
    return [code, JSON.parse(stdout).findings.map(({ check, message }) => `${check}: ${message}`)];
  };
  const naming = (words, ...tasks) =>
    tasks.map(({ id }) =>
      expect.stringMatching(
        new RegExp(`^task ${id} \\(${id === asleep.id ? "sleeping" : "input-required"}\\): .*${words}`),
      ),
    );
  expect(
    await Promise.all(
      [{ NODE_NAME: "check" }, { NODE_NAME: "check", FORMERLY: "review" }, { COUNT: "1" }].map(stuckWith),
    ),
  ).toEqual([
    [1, [...naming('"review".*formerly', late, asleep), "tasks: 1 of 3 open tasks can go on"]],
    [0, ["tasks: 3 of 3 open tasks can go on"]],
    [1, [...naming("query.*migrate", early, late, asleep), "tasks: 0 of 3 open tasks can go on"]],
  ]);
  expect(await client.list()).toEqual(before);
  expect((await client.reply(late, "yes")).text).toBe("yes");
});

it("says so when the project's code does not start", async () => {
  const { code, stdout } = await bradk(["doctor", folder({ "main.mjs": 'throw new Error("Broken");' }), "--tasks"])
    .done;
  expect([code, stdout]).toEqual([1, expect.stringMatching(/fail +tasks: .*Broken/s)]);
});
