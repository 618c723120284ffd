import { BradkError, type Settings } from "@bradk/core";
import type { CardSource } from "./load-card.js";
import { inBothForms } from "./security.js";

type Demands = Pick<CardSource, "security" | "securityRequirements">;

/** The ways in, in either version's form. Each is the names of the schemes that it takes together. */
function waysIn({ security, securityRequirements }: Demands): string[][] | undefined {
  if (!security && !securityRequirements) return undefined;
  return [...(security ?? []), ...(securityRequirements ?? []).map(({ schemes }) => schemes)].map(Object.keys);
}

/** Whether a caller who follows this scheme may send a bearer token, which is all that the config's `auth` reads. */
function carriesBearer(written: Record<string, unknown> = {}): boolean {
  const { type, scheme = "bearer", name } = inBothForms(written);
  if (type === "http") return /^bearer$/i.test(String(scheme));
  return type === "apiKey" ? /^authorization$/i.test(String(name)) : type !== "mutualTLS";
}

/** For an agent with no `authenticate` hook: throws if the card, or a skill, demands what the config does not check. */
export function checkDemands(card: CardSource, { auth }: Settings): void {
  const schemes = card.securitySchemes ?? {};
  // As it is served, a card that has schemes and says no more demands any one of them.
  const own = waysIn(card) ?? Object.keys(schemes).map((name) => [name]);
  const isSound = (way: string[]) => way.length === 0 || (auth && way.some((name) => carriesBearer(schemes[name])));
  const unchecked = [own, ...card.skills.map(waysIn)].find((ways) => ways?.length && !ways.some(isSound));
  if (!unchecked) return;
  const names = [...new Set(unchecked.flat())].map((name) => `"${name}"`).join(", ");
  const fix = auth
    ? "The config's auth reads only bearer tokens. Give AgentApplication an authenticate hook"
    : "Add auth to config.yaml, give AgentApplication an authenticate hook";
  throw new BradkError(
    "invalid_card",
    `The card demands a credential (${names}) that nothing checks. ${fix}, or remove securitySchemes and security from the card.`,
  );
}
