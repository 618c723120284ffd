import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFile, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

export const APP = join(import.meta.dirname, "..");

/** Starts the app as a process, in a folder of its own, where no developer's .env is. */
export async function startApp(args, env = {}, files = {}) {
  const cwd = await mkdtemp(join(tmpdir(), "rng-agent-"));
  for (const file of ["agent.json", "config.yaml"]) await copyFile(join(APP, file), join(cwd, file));
  for (const [file, text] of Object.entries(files)) await writeFile(join(cwd, file), text);
  const child = spawn(process.execPath, args, { cwd, env: { ...process.env, PORT: "0", MCP_PORT: "0", ...env } });
  const exited = once(child, "close").then(([code]) => code);
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exited;
    await rm(cwd, { recursive: true });
  });
  let output = "";
  await new Promise((resolve) => {
    const read = (text) => {
      output += text;
      if (/curl .*\n/.test(output)) resolve();
    };
    for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", read);
    exited.then(resolve);
  });
  return { child, exited, output, outputSoFar: () => output };
}
