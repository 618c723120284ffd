import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startModelServer, TestClient } from "@bradk/testing";
import { expect, onTestFinished, test } from "vitest";
import { bundled } from "../../../vitest.bundled.js";
import { card, serve } from "./rig.js";

function folder(parent = tmpdir()) {
  mkdirSync(parent, { recursive: true });
  const directory = mkdtempSync(join(parent, "bradk-data-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return directory;
}

const databases = (directory) => readdirSync(directory).filter((name) => name.endsWith(".db"));
const SQLITE = { persistence: { type: "sqlite" } };

test("the README's example survives kill -9 with an approval open, and keeps a second process off its file", async () => {
  // Inside the package, where the example's imports are found.
  const cwd = folder(join(import.meta.dirname, "../scratch.tmp"));
  const readme = readFileSync(join(import.meta.dirname, "../../../README.md"), "utf8");
  writeFileSync(join(cwd, "main.ts"), /^```ts\n(.*?)^```/ms.exec(readme)[1]);
  await using model = await startModelServer(({ messages }) =>
    messages.at(-1).role === "tool" ? messages.at(-1).text : { toolCalls: [{ name: "restart", args: { cell: "A1" } }] },
  );
  const main = await bundled(join(cwd, "main.ts"));
  function start() {
    const env = { ...process.env, ...model.env, PORT: "0" };
    const child = spawn(process.execPath, [main], { cwd, env });
    const exited = once(child, "close");
    const kill = () => child.kill("SIGKILL") && exited;
    onTestFinished(kill);
    let output = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
    const client = async () => {
      await expect.poll(() => output, { timeout: 50_000 }).toContain("is serving A2A");
      return new TestClient(/"url":"([^"]+)"/.exec(output)[1]);
    };
    return { kill, exited, client, output: () => output };
  }

  const first = start();
  const waiting = await (await first.client()).send("Restart A1");
  expect(waiting.state).toBe("input-required");
  const second = start();
  expect((await second.exited)[0]).toBe(1);
  expect(second.output()).toMatch(/^\S+Operator\.db is in use by another process\. Stop that one.*BRADK_DATA_DIR.*\n$/);

  await first.kill();
  const client = await start().client();
  expect(await client.reply(waiting, "yes")).toMatchObject({ state: "completed", text: "A1 restarted." });
  expect(model.requests).toHaveLength(2);
  await client.send("Again", { contextId: waiting.contextId });
  expect(model.requests[2].messages.map(({ role }) => role)).toEqual(["system", "user"]);
  expect(databases(join(cwd, "data"))).toEqual(["Operator.db"]);
  expect(readFileSync(join(cwd, "data/.gitignore"), "utf8")).toBe("*\n");
}, 120_000);

test("listen() writes nothing", async () => {
  const directory = folder();
  await (await serve(() => "ok", { directory })).client.send("hi");
  expect(readdirSync(directory)).toEqual([]);
});

test("with checkpoints: false, tasks are durable and conversations remember nothing", async () => {
  const options = { directory: folder(), config: { ...SQLITE, checkpoints: false } };
  const answer = (_query, before) => `after ${before.length}`;
  const first = await serve(answer, options);
  const { id, contextId } = await first.client.send("one");
  await first.close();
  const { client } = await serve(answer, options);
  expect([(await client.get(id)).text, (await client.send("two", { contextId })).text]).toEqual(["after 0", "after 0"]);
});

test("agents in one folder each get a file inside it, whatever their names", async () => {
  const directory = folder();
  const names = ["RAN Planner", "a/b", "a:b", "../up", "..", "NUL", "调度", "🙂", "x".repeat(300), "𠀀".repeat(60)];
  const agents = [];
  for (const name of names)
    agents.push(await serve(() => "ok", { directory, config: SQLITE, card: { ...card, name } }));
  expect(readdirSync(directory)).toEqual(["data"]);
  const files = databases(join(directory, "data"));
  expect(files).toHaveLength(names.length);
  expect(files).toEqual(expect.arrayContaining(["RAN Planner.db", "调度.db", expect.stringMatching(/^up-\w{8}\.db$/)]));
  expect(agents[1].logs).toContainEqual(
    expect.objectContaining({ level: 40, msg: expect.stringMatching(/already holds RAN Planner.db.*renamed/) }),
  );
});

test("the file goes beside the config, or in BRADK_DATA_DIR", async () => {
  const [directory, elsewhere] = [folder(), folder()];
  writeFileSync(join(elsewhere, "agent.yaml"), JSON.stringify(SQLITE));
  const config = join(elsewhere, "agent.yaml");
  await serve(() => "ok", { directory, config });
  await serve(() => "ok", { directory, config, env: { BRADK_DATA_DIR: "var/tasks" } });
  for (const place of [join(elsewhere, "data"), join(directory, "var/tasks")])
    expect(databases(place)).toEqual(["Test Agent.db"]);
  expect(existsSync(join(directory, "data"))).toBe(false);
});

const FIX = /Tasks cannot be kept in .*Test Agent\.db.*set BRADK_DATA_DIR.*type: memory/;

test("a file where the folder should be is named, with the fix", async () => {
  const directory = folder();
  writeFileSync(join(directory, "data"), "");
  await expect(serve(() => "ok", { directory, config: SQLITE })).rejects.toThrow(FIX);
});

test.skipIf(!process.getuid?.())("so is a folder that cannot be written", async () => {
  const directory = folder();
  chmodSync(directory, 0o555);
  await expect(serve(() => "ok", { directory, config: SQLITE })).rejects.toThrow(FIX);
});
