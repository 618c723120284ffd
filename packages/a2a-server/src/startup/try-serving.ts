import type { AgentConfig } from "@bradk/core";
import { frontDoor } from "../http/front-door.js";
import { tracingFor } from "../observability/tracing.js";
import { Address } from "./address.js";
import { listen } from "./listener.js";
import { createLogger } from "./logger.js";

/** Sets up logging, tracing, auth and the port as a start does, and undoes it all. It rejects as a start would. */
export async function tryServing(config: AgentConfig): Promise<{ url: string; openToAnyone: boolean }> {
  await createLogger(config.env, new Set());
  await (await tracingFor(config, { name: "bradk" })).close?.();
  const address = new Address(config.env, config.settings.endpoint);
  const door = await frontDoor(config, address, undefined);
  const listener = await listen((request) => request.destroy(), address.host, address.port, "PORT");
  address.servedBy(listener);
  const found = { url: address.url(), openToAnyone: !address.isLocal() && !door.authenticates };
  await listener.close();
  return found;
}
