import type { AgentConfig } from "@bradk/core";
import type { Authenticate } from "../http/auth.js";
import { frontDoor } from "../http/front-door.js";
import { tracingFor } from "../observability/tracing.js";
import { Address } from "./address.js";
import { mustStayLocal, requireLoopback } from "./exposure.js";
import { listen } from "./listener.js";
import { createLogger } from "./logger.js";

/** What a start would come to. */
export interface Trial {
  url: string;
  /** Whether it is open beyond loopback, on purpose. */
  openToAnyone: boolean;
}

/** Sets up logging, tracing, auth and the port as a start does, and undoes it all. It rejects as a start would. */
export async function tryServing(config: AgentConfig, authenticate?: Authenticate): Promise<Trial> {
  await createLogger(config.env);
  await (await tracingFor(config, { name: "bradk" })).close?.();
  const address = new Address(config.env, config.settings.endpoint);
  const door = await frontDoor(config, address, authenticate);
  if (mustStayLocal(config.settings, door.authenticates)) await requireLoopback(address.host);
  const listener = await listen((request) => request.destroy(), address.host, address.port, "PORT");
  address.servedBy(listener);
  const found = { url: address.url(), openToAnyone: !address.isLocal() && !door.authenticates };
  await listener.close();
  return found;
}
