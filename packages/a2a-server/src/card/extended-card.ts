import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { AgentConfig } from "@bradk/core";
import { type CardSource, invalidCard, loadCard, parseCard } from "./load-card.js";

const DEFAULT_FILE = "agent.extended.json";

/** Reads the card for authenticated callers, if there is one. */
export async function loadExtendedCard(
  { extendedCard, directory = "." }: { extendedCard?: string | object; directory?: string },
  config: AgentConfig,
  authenticates: boolean,
): Promise<CardSource | undefined> {
  const given = extendedCard || config.env.EXTENDED_AGENT_CARD_PATH;
  if (!given && !existsSync(resolve(directory, DEFAULT_FILE))) return undefined;
  const card = given || DEFAULT_FILE;
  const name = typeof card === "string" ? card : "extendedCard";
  if (!authenticates) {
    throw invalidCard(
      `${name} is for authenticated callers, but the agent has no auth. Add auth to its config, or remove that card.`,
    );
  }
  if (typeof card === "object") return parseCard(card, name);
  const file = resolve(directory, card);
  if (existsSync(file)) return loadCard(file);
  throw invalidCard(`The extended card ${file} does not exist. Create it, or correct its path.`);
}
