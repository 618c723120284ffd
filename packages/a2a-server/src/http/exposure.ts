import { lookup } from "node:dns/promises";
import type { ListenOptions, Server } from "node:net";
import { BradkError } from "@bradk/core";
import { isLoopback } from "./address.js";

/** Why an agent is not served at `where`, and what to do about it. */
export function openByAccident(where = "every interface", code = "invalid_config"): BradkError {
  return new BradkError(
    code,
    `The agent is not served beyond loopback (${where}) with no auth: anyone who can reach it could use it. ` +
      "Add auth to config.yaml, or set BRADK_AUTH_TOKEN to a token for its callers. " +
      "To leave it open on purpose, write auth: none or set BRADK_AUTH=none.",
  );
}

/** Rejects if listening on `host` would go beyond loopback. One that leads nowhere is for the listener to report. */
export async function requireLoopback(host: string | undefined): Promise<void> {
  if (host === "localhost") return;
  if (!host) throw openByAccident();
  const found = await lookup(host).catch(() => undefined);
  if (found && !isLoopback(found.address)) throw openByAccident(host);
}

/** Makes a Fastify app's `listen` fail, with nothing bound, if it would go beyond loopback. No hook can do that. */
export function keepOnLoopback(server: Server): void {
  const listen = server.listen.bind(server);
  server.listen = (...args: unknown[]) => {
    const [first, second] = args;
    const byPort = typeof first === "number" || (typeof first === "string" && /^\d+$/.test(first));
    const { port, host }: ListenOptions = byPort
      ? { port: Number(first), host: typeof second === "string" ? second : undefined }
      : Object(first);
    const start = () => Reflect.apply(listen, undefined, args);
    // A socket file is local, and a socket that is handed in is left to the check on each request.
    if (port === undefined) return start();
    requireLoopback(host)
      .then(start)
      .catch((error) => server.emit("error", error));
    return server;
  };
}
