import { resolve } from "node:path";
import { checkUrlOption, invalidInput } from "../invalid-input.js";
import { commandFor } from "../process/agent-command.js";
import { portFor } from "./agent-port.js";
import { AgentRelay } from "./agent-relay.js";
import { servePlayground } from "./playground-server.js";
import { ReloadingAgent } from "./reloading-agent.js";

/** Options of `bradk dev`. */
export interface DevOptions {
  directory?: string;
  /** An agent that is running already. */
  url?: string;
  /** The playground's port. */
  port?: number;
  entry?: string;
  /** Sent to the agent, and never to the page. */
  headers?: Record<string, string>;
  /** Whether to open a browser, when run from a terminal. */
  open?: boolean;
}

/** `bradk dev`: serves the playground until the process is told to stop, and runs the agent unless `url` is given. */
export async function runDev({ directory, url, port, entry, headers, open = true }: DevOptions): Promise<void> {
  let relay: AgentRelay;
  let agent: ReloadingAgent | undefined;
  if (url === undefined) {
    const folder = resolve(directory ?? ".");
    const command = commandFor(folder, entry);
    const agentPort = await portFor(folder);
    relay = new AgentRelay(`http://127.0.0.1:${agentPort}`, headers);
    agent = new ReloadingAgent(folder, command, agentPort, relay);
  } else {
    if ((directory ?? entry) !== undefined) {
      throw invalidInput("--url is for an agent that is running already. Leave out the folder and --entry.");
    }
    checkUrlOption(url);
    relay = new AgentRelay(url, headers);
  }
  const address = await servePlayground(relay, port);

  let closing: Promise<void> | undefined;
  const close = async () => {
    await agent?.close();
    process.exit(0);
  };
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => (closing ??= close()));
  await agent?.start();

  console.log(`\nThe playground is at ${address}\n`);
  if (!open || !process.stdout.isTTY || process.env.CI) return;
  // With no browser to open, the address above is enough.
  const browser = await (await import("open")).default(address).catch(() => undefined);
  browser?.on("error", () => {});
}
