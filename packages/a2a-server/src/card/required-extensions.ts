import { BradkError } from "@bradk/core";
import { TEAM_EXTENSION } from "@bradk/core/spi";
import type { CardSource } from "./load-card.js";

/** Refuses a message whose sender has not named every extension that the card requires. Ours is always optional. */
export function checkExtensions({ capabilities }: CardSource, named: readonly string[]): void {
  const missing = capabilities.extensions
    .filter(({ uri, required }) => required === true && uri !== TEAM_EXTENSION && !named.includes(uri))
    .map(({ uri }) => uri);
  if (missing.length === 0) return;
  const fix = "Name each in the A2A-Extensions header.";
  throw new BradkError("extension_required", `This agent requires extensions: ${missing.join(", ")}. ${fix}`);
}
