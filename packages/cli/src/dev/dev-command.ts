import { resolve } from "node:path";
import { BradkError } from "@bradk/core";
import { checkUrlOption } from "../url-option.js";
import { AgentProcess } from "./agent-process.js";
import { servePlayground } from "./playground-server.js";
import { commandFor, portFor } from "./project.js";
import { Target } from "./target.js";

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
  if (url !== undefined) checkUrl(url, directory ?? entry);
  const { target, agent } =
    url === undefined
      ? await ownAgent(resolve(directory ?? "."), entry, headers)
      : { target: new Target(url, headers), agent: undefined };
  const address = await servePlayground(target, port);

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

async function ownAgent(directory: string, entry: string | undefined, headers: DevOptions["headers"]) {
  const command = commandFor(directory, entry);
  const port = await portFor(directory);
  const target = new Target(`http://127.0.0.1:${port}`, headers);
  return { target, agent: new AgentProcess(directory, command, port, target) };
}

function checkUrl(url: string, project: string | undefined): void {
  if (project !== undefined) {
    throw new BradkError(
      "invalid_input",
      "--url is for an agent that is running already. Leave out the folder and --entry.",
    );
  }
  checkUrlOption(url);
}
