// The manual's typed team, taken from its page, compiled and run.
import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { startTeam } from "@bradk/testing";
import { afterAll, beforeAll, expect, test } from "vitest";

const root = resolve(import.meta.dirname, "../../..");
const directory = join(root, "tests/docs/incidents.tmp");
const page = readFileSync(join(root, "docs/typed.md"), "utf8");
const files = [...page.matchAll(/^```\w+ title="incidents\/(.*)"\n([\s\S]*?)^```/gm)].map(([, name, text]) => [
  name,
  text,
]);

function write(folder, change = (_name, text) => text) {
  for (const [name, text] of files) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), change(name, text));
  }
}

beforeAll(() => write(directory));
afterAll(() => rmSync(directory, { recursive: true }));

test("it has under 60 lines, of at most 80 columns", () => {
  const lines = files.flatMap(([, text]) => text.trimEnd().split("\n"));
  expect(files).toHaveLength(4);
  expect(lines.length).toBeLessThan(60);
  expect(lines.filter(({ length }) => length > 80)).toEqual([]);
});

test("it compiles, and a change to a worker's output type breaks its supervisor alone", () => {
  write(join(directory, "changed"), (name, text) =>
    name.includes("diagnosis") ? text.replace("restartHelps", "advice") : text,
  );
  const compilerOptions = { noEmit: true, rootDir: root, customConditions: ["@bradk/source"] };
  const tsconfig = { extends: join(root, "tsconfig.base.json"), compilerOptions, include: ["**/*.ts"] };
  writeFileSync(join(directory, "tsconfig.json"), JSON.stringify(tsconfig));
  const tsc = spawnSync(process.execPath, ["../node_modules/typescript/bin/tsc"], { cwd: directory, encoding: "utf8" });
  expect(tsc.stdout.trim().split("\n")).toEqual([
    expect.stringMatching(/^changed\/agents\/triage\/agent.ts.*'restartHelps' does not exist/),
  ]);
});

test("an incident becomes a report, and the restart waits for the lead", async () => {
  const incident = { service: "checkout", log: "out of memory" };
  const report = { cause: "A leak.", restarted: true };
  const call = (name, args) => ({ toolCalls: [{ name, args }] });
  const models = {
    triage: [call("diagnose", incident), call("call_remedy", { service: "checkout" }), JSON.stringify(report)],
    diagnosis: [JSON.stringify({ cause: "A leak.", restartHelps: true })],
    remedy: [call("restart", { service: "checkout" }), JSON.stringify({ restarted: true })],
  };
  await using team = await startTeam({ directory, models });
  const engineer = team.as("engineer");
  expect(await engineer.send([{ data: { service: "checkout" } }])).toMatchObject({ state: "rejected" });

  const asked = await engineer.send([{ data: incident }]);
  expect(asked.state).toBe("input-required");
  expect(team.models.triage.requests.at(-1).messages.at(-1).text).toBe("Restart it: A leak.");
  const done = await team.as("lead").reply(asked, { resume: true });
  expect(done.data).toEqual([report]);
  expect((await engineer.timeline(done)).ranAfterApproval({ agent: "remedy", tool: "restart", by: "lead" })).toBe(true);
  expect(team.models.triage.requests).toHaveLength(3);
});
