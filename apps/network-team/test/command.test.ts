import { once } from "node:events";
import { readdir } from "node:fs/promises";
import { createServer } from "node:net";
import { expect, onTestFinished, test, vi } from "vitest";
import { bradk, startTeam } from "./rig.js";

vi.setConfig({ testTimeout: 180_000 });

test("one command starts all four, the commands that it prints fix a cell, and a signal stops them all", async () => {
  const { child, cwd, exited, output, tokens } = await startTeam();
  expect(output).not.toContain(tokens.ENGINEER_TOKEN);
  expect(output).toContain("NOT an LLM");
  const urls = ["network", "monitoring", "tuning", "supervisor"].map(
    (name) => output.match(new RegExp(`^${name} *\\| .*serving \\w+ at (http://[\\w.:/]+)`, "m"))[1],
  );
  const printed = (command) => output.match(new RegExp(`npm run -s bradk -- (${command} .*)`))[1].split(" ");
  const { taskId, question } = JSON.parse((await bradk(cwd, [...printed("chat"), "Fix cell-2", "--json"])).output);
  await bradk(cwd, [...printed("inbox"), "approve", taskId, "--question", question.id]);
  await expect
    .poll(async () => (await fetch(new URL("/audit", urls[0]))).json(), { timeout: 60_000 })
    .toMatchObject([{ cell: "cell-2", value: 6, requester: "engineer", approver: "lead" }]);
  expect((await fetch(`${urls[3]}/bradk/console`)).headers.get("content-type")).toContain("text/html");
  expect(await readdir(`${cwd}/team/data`)).toEqual(
    expect.arrayContaining(["supervisor.db", "monitoring.db", "tuning.db"]),
  );

  child.kill("SIGTERM");
  expect(await exited).toBe(0);
  for (const url of urls) await expect(fetch(url)).rejects.toThrow("fetch failed");
});

test("when one member cannot start, it says why and the others stop", async () => {
  const { exited, output } = await startTeam({ CHECK_AFTER: "soon" });
  expect(output).toMatch(/^tuning +\| .*CHECK_AFTER is "soon".*^tuning did not start/ms);
  expect(await exited).toBe(1);
  await expect(fetch(output.match(/serving MCP at ([\w.:/]+)/)[1])).rejects.toThrow("fetch failed");
});

test("a port that is in use, or is no port, is named with its variable", async () => {
  const taken = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void taken.close());
  await once(taken, "listening");
  expect((await startTeam({ NETWORK_PORT: `${taken.address().port}` })).output).toMatch(/is in use.* NETWORK_PORT/);
  expect((await startTeam({ TUNING_PORT: "ninety" })).output).toContain('TUNING_PORT is "ninety"');
});
