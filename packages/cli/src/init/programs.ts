import { type SpawnSyncOptions, spawnSync } from "node:child_process";

/** Runs npm, npx or pnpm to its end. On Windows they are batch files, which only a shell can start. */
export function runProgram(name: string, args: string[], options: SpawnSyncOptions = {}) {
  const shell = process.platform === "win32";
  const quoted = shell ? args.map((arg) => `"${arg}"`) : args;
  const { status, error, stdout, stderr } = spawnSync(name, quoted, { ...options, shell, encoding: "utf8" });
  return { ok: status === 0, stdout: stdout ?? "", log: [error?.message, stdout, stderr].filter(Boolean).join("\n") };
}
