import type { AgentConfig } from "@bradk/core";
import { frontDoor } from "../http/front-door.js";
import { Address } from "./address.js";
import { listen } from "./listener.js";

/** Checks the address, auth and origins as a start does, then binds the port and frees it. Rejects as a start would. */
export async function tryListening(config: AgentConfig): Promise<{ url: string; openToAnyone: boolean }> {
  const address = new Address(config.env, config.settings.endpoint);
  const door = await frontDoor(config, address, undefined);
  const listener = await listen((request) => request.destroy(), address.host, address.port, "PORT");
  address.servedBy(listener);
  const found = { url: address.url(), openToAnyone: !address.isLocal() && !door.authenticates };
  await listener.close();
  return found;
}
