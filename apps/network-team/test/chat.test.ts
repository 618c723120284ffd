import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { bundled } from "../../../vitest.bundled.js";
import { startTeam } from "../src/index.js";

test("bradk chat goes through a refusal and an approval", async () => {
  await using team = await startTeam();
  const bradk = await bundled(join(import.meta.dirname, "../../../packages/cli/src/main.ts"));
  const chat = spawn(process.execPath, [bradk, "chat", team.urls.supervisor], {
    cwd: new URL("..", import.meta.url),
  });
  onTestFinished(() => void chat.kill());
  let shown = "";
  for (const stream of [chat.stdout, chat.stderr]) stream.setEncoding("utf8").on("data", (text) => (shown += text));

  chat.stdin.write("Fix cell-4\nno\nFix cell-2\n");
  await expect.poll(() => shown, { timeout: 50_000 }).toContain('apply_change with arguments {"cell":"cell-2"');
  expect(await team.changes()).toEqual([]);
  chat.stdin.end("yes\n");

  expect((await once(chat, "close"))[0]).toBe(0);
  expect(await team.changes()).toEqual([{ cell: "cell-2", setting: "tilt", value: 6 }]);
  expect(shown).toContain("· Monitoring Agent: Reading the KPIs of cell-2…");
  expect(shown).toContain("| cell-2 | healthy |");
});
