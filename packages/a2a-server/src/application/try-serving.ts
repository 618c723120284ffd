import type { AgentConfig } from "@bradk/core";
import { Address } from "../http/address.js";
import type { Authenticate } from "../http/auth.js";
import { requireLoopback } from "../http/exposure.js";
import { listen } from "../http/listener.js";
import { requestGuards } from "../http/request-guards.js";
import { tracingFor } from "../observability/tracing.js";
import { createLogger } from "./logger.js";

/**
 * Sets up logging, tracing, auth and the port as a start does, and undoes it all. It rejects as a start would. Returns
 * the agent's address, and whether that is open beyond loopback, on purpose.
 */
export async function tryServing(config: AgentConfig, authenticate?: Authenticate) {
  await createLogger(config.env);
  await (await tracingFor(config, { name: "bradk" })).close?.();
  const address = new Address(config.env, config.settings.endpoint);
  const guards = await requestGuards(config, address, authenticate);
  if (guards.localOnly) await requireLoopback(address.host);
  const listener = await listen((request) => request.destroy(), address.host, address.port, "PORT");
  address.servedBy(listener);
  const found = { url: address.url(), openToAnyone: !address.isLocal() && !guards.authenticates };
  await listener.close();
  return found;
}
