// Starts the four members as processes of their own. When one ends, or this is told to stop, they all stop.
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { extname, resolve } from "node:path";
import { createInterface } from "node:readline";
import type { Environment } from "@bradk/core";
import { prettyFactory } from "pino-pretty";
import { assemble } from "./members.js";
import { newTokens } from "./tokens.js";
import { welcome } from "./welcome.js";

if (existsSync(".env")) {
  const { loadEnvironment } = await import("@bradk/a2a-server");
  await loadEnvironment().catch((error: Error) => {
    console.error(error.message);
    process.exit(1);
  });
}
const script = new URL(`run-member${extname(import.meta.url)}`, import.meta.url);
const pretty = prettyFactory({ singleLine: true, colorize: Boolean(process.stdout.isTTY) });
const members: { child: ChildProcess; closed: Promise<unknown> }[] = [];
let stopping = false;

async function stop(code: number) {
  if (stopping) return;
  stopping = true;
  // Callers first, so that their running tasks can still finish.
  for (const { child, closed } of members.toReversed()) {
    child.kill();
    await closed;
  }
  process.exit(code);
}
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => stop(0));

// `bradk dev` and `bradk eval` are one caller with no token, so for them the team runs solo, and checks at once.
const defaults: Environment = process.env.BRADK_DEV === "1" ? {} : { ...newTokens(), CHECK_AFTER: "15" };
const unset = Object.fromEntries(Object.entries(defaults).filter(([name]) => !process.env[name]));
const DATA_DIR = resolve(process.env.DATA_DIR || process.env.BRADK_DATA_DIR || "data");
const settings = { ...process.env, ...unset, DATA_DIR };
const urls = await assemble(settings, async (name, env) => {
  if (stopping) return new Promise(() => {});
  const child = fork(script, [name], { env, silent: true });
  members.push({ child, closed: once(child, "close") });
  const prefixed = (line: string) =>
    pretty(line)
      .trimEnd()
      .replace(/^/gm, `${name.padEnd(10)} | `);
  if (child.stdout) createInterface(child.stdout).on("line", (line) => console.log(prefixed(line)));
  // A member knows its port as PORT, but here that is the supervisor's.
  const variable = name === "supervisor" ? "PORT" : `${name.toUpperCase()}_PORT`;
  const complain = (line: string) => console.error(prefixed(line.replace(/\bPORT\b/g, variable)));
  if (child.stderr) createInterface(child.stderr).on("line", complain);
  child.on("close", () => {
    if (!stopping) console.error(`The ${name} process has ended, so the team is stopping.`);
    stop(1);
  });
  return String((await once(child, "message"))[0]);
});
console.log(welcome(urls, settings, unset));
