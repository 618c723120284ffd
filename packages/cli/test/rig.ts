import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { onTestFinished, vi } from "vitest";
import { stringify } from "yaml";

const tsx = pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href;
const main = fileURLToPath(new URL("../src/main.ts", import.meta.url));

export const card = { name: "Test Agent", description: "Does what the test says." };

/** A folder with these files until the test ends. An object is written as JSON or YAML, by the file's name. */
export function folder(files = {}) {
  const directory = mkdtempSync(join(tmpdir(), "bradk-cli-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    const encode = name.endsWith(".json") ? JSON.stringify : stringify;
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), typeof content === "string" ? content : encode(content));
  }
  return directory;
}

/** Runs `bradk` as a process, from source. */
export function bradk(args, { env = {}, cwd = undefined } = {}) {
  const child = spawn(process.execPath, ["--import", tsx, "--conditions=@bradk/source", main, ...args], {
    cwd,
    env: { ...process.env, BRADK_TOKEN: "", ...env },
  });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  const done = once(child, "close").then(([code]) => ({ code, ...output }));
  onTestFinished(async () => {
    child.kill();
    await done;
  });
  const prints = (pattern) =>
    vi.waitFor(
      () => {
        const all = output.stdout + output.stderr;
        return pattern.exec(all) ?? Promise.reject(new Error(`No ${pattern} in: ${all}`));
      },
      { timeout: 50_000, interval: 20 },
    );
  return { child, done, prints };
}

/** Closes a mock when the test ends. */
export async function kept(starting) {
  const server = await starting;
  onTestFinished(() => server.close());
  return server;
}

/** A loopback port that nothing listens on. */
export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}
