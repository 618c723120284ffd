import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

/** Starts the RNG agent as `npm start` does, on free ports. */
export async function startRngAgent(env: Record<string, string>) {
  const child = spawn(process.execPath, ["--import", "tsx", "--conditions=@bradk/source", "src/main.ts"], {
    cwd: new URL("../../../apps/rng-agent", import.meta.url),
    env: { ...env, PORT: "0", MCP_PORT: "0" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  process.once("exit", () => child.kill());
  const url = await new Promise<string>((resolve, reject) => {
    createInterface(child.stdout).on("line", (line) => {
      const address = line.match(/is at (http\S+)\. /)?.[1];
      if (address) resolve(address);
    });
    exited.then(([code]) => reject(new Error(`The RNG agent exited with ${code} before it listened.`)), reject);
  });
  const close = async () => {
    child.kill();
    await exited;
  };
  return { url, close };
}
