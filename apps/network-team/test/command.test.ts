import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { TestClient } from "@bradk/testing";
import { expect, onTestFinished, test } from "vitest";
import { bundledTeam } from "./bundled-team.js";

const TSX = pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href;
const FROM_SOURCE = ["--import", TSX, "--conditions=@bradk/source", join(import.meta.dirname, "../src/main.ts")];
const FREE_PORTS = { PORT: "0", MONITORING_PORT: "0", TUNING_PORT: "0", NETWORK_PORT: "0" };

/** Runs what `npm run team` runs, in a folder of its own, until it has printed its welcome or ended. */
async function start(env = {}, { dotEnv = "", fromSource = false } = {}) {
  const cwd = await mkdtemp(join(tmpdir(), "network-team-"));
  if (dotEnv) await writeFile(join(cwd, ".env"), dotEnv);
  const args = fromSource ? FROM_SOURCE : [(await bundledTeam()).main];
  const child = spawn(process.execPath, args, { cwd, env: { ...process.env, ...FREE_PORTS, ...env } });
  const exited = once(child, "close").then(([code]) => code);
  onTestFinished(async () => {
    child.kill();
    await exited;
    await rm(cwd, { recursive: true });
  });
  let output = "";
  await new Promise((resolve) => {
    const read = (text) => {
      output += text;
      // The supervisor's own line comes through a pipe, so it may follow the welcome.
      if (/The supervisor is at/.test(output) && /^supervisor .*serving.*\n/m.test(output)) resolve();
    };
    for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", read);
    exited.then(resolve);
  });
  return { child, cwd, exited, output };
}

test("one command starts all four, the tokens that it prints fix a cell, and a signal stops them all", {
  timeout: 180_000,
}, async () => {
  const OPS_TOKEN = "chosen-and-never-printed";
  const { child, cwd, exited, output } = await start({ OPS_TOKEN, CHECK_AFTER: "0", WATCH_CRON: "0 0 29 2 *" });
  expect(output).toContain("BRADK_TOKEN=$OPS_TOKEN ");
  expect(output).not.toContain(OPS_TOKEN);
  expect(output).toContain("NOT an LLM");
  const urls = ["network", "monitoring", "tuning", "supervisor"].map(
    (name) => output.match(new RegExp(`^${name} *\\| .*serving \\w+ at (http://[\\w.:/]+)`, "m"))[1],
  );
  const [engineer, lead] = ["chat", "inbox"].map((command) => {
    const [, token, url] = output.match(new RegExp(`BRADK_TOKEN=(\\w{32}) npm run -s bradk -- ${command} (\\S+)`));
    return new TestClient(url, { token });
  });
  await lead.reply(await engineer.send("Fix cell-2"), "yes");
  const audit = await fetch(output.match(/curl (\S+)/)[1]);
  expect(await audit.json()).toMatchObject([{ cell: "cell-2", value: 6, requester: "engineer", approver: "lead" }]);
  expect((await fetch(output.match(/\S+\/bradk\/console/)[0])).headers.get("content-type")).toContain("text/html");
  expect(await readdir(join(cwd, "data"))).toEqual(expect.arrayContaining(["supervisor.db", "tuning.db"]));

  child.kill("SIGTERM");
  expect(await exited).toBe(0);
  for (const url of urls) await expect(fetch(url)).rejects.toThrow("fetch failed");
});

test("when one member cannot start, it says why and the others stop", { timeout: 180_000 }, async () => {
  const { exited, output } = await start({ TUNING_PORT: "ninety" });
  expect(output).toMatch(/^tuning +\| TUNING_PORT is "ninety"/m);
  expect(await exited).toBe(1);
  await expect(fetch(output.match(/serving MCP at (\S+)/)[1])).rejects.toThrow("fetch failed");
});

test("the network's port, when it is in use, is named with its variable", { timeout: 180_000 }, async () => {
  const taken = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void taken.close());
  await once(taken, "listening");
  const { output } = await start({ NETWORK_PORT: `${taken.address().port}` }, { fromSource: true });
  expect(output).toMatch(/^network +\| Port \d+ is in use.* NETWORK_PORT/m);
});

test(".env is read as any agent's is: past a byte order mark, and over an empty variable", {
  timeout: 180_000,
}, async () => {
  const { output } = await start({ CELLS: "" }, { dotEnv: "\uFEFFCELLS=none\r\n" });
  expect(output).toContain('CELLS is "none"');
});
