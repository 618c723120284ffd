// What a card says about auth, in the forms of both versions.
import type { Settings } from "@bradk/core";
import { type CardSource, invalidCard } from "./load-card.js";

type Scheme = Record<string, unknown>;

/** A 0.3 scheme's `type`, and the key that wraps the same scheme in 1.0. */
const WRAPPERS = {
  http: "httpAuthSecurityScheme",
  apiKey: "apiKeySecurityScheme",
  oauth2: "oauth2SecurityScheme",
  openIdConnect: "openIdConnectSecurityScheme",
  mutualTLS: "mtlsSecurityScheme",
};

/** A scheme in either version's form, in both forms at once. Each version's readers pass over the other's keys. */
function inBothForms(scheme: Scheme): Scheme {
  const found = Object.entries(WRAPPERS).find(([type, wrapper]) => scheme.type === type || wrapper in scheme);
  if (!found) return scheme;
  const [type, wrapper] = found;
  const { type: _type, in: place, location = place, ...rest }: Scheme = Object(scheme[wrapper] ?? scheme);
  return { type, ...rest, in: location, [wrapper]: { ...rest, location } };
}

/** The card's security fields for both versions: as written, or else a bearer token when the agent has auth. */
export function securityOf(card: CardSource, auth: { required: boolean; jwt: boolean }): object {
  const bearer = { bearer: { type: "http", scheme: "bearer", ...(auth.jwt && { bearerFormat: "JWT" }) } };
  // Templates and generators write these fields empty, which must not hide the agent's auth.
  const written = Object.entries(card.securitySchemes ?? {});
  const schemes = written.length > 0 ? written : Object.entries<Scheme>(auth.required ? bearer : {});
  const stated = <Item>(list: Item[] | undefined) => (auth.required && list?.length === 0 ? undefined : list);
  if (schemes.length === 0) return {};
  const mapValues = <A, B>(record: Record<string, A>, map: (value: A) => B) =>
    Object.fromEntries(Object.entries(record).map(([name, value]) => [name, map(value)]));
  const security =
    stated(card.security) ??
    stated(card.securityRequirements)?.map((required) => mapValues(required.schemes, ({ list }) => list)) ??
    schemes.map(([name]): Record<string, string[]> => ({ [name]: [] }));
  return {
    securitySchemes: mapValues(Object.fromEntries(schemes), inBothForms),
    security,
    securityRequirements: security.map((required) => ({ schemes: mapValues(required, (list) => ({ list })) })),
  };
}

/** The ways in, in either version's form. Each is the names of the schemes that it takes together. */
function waysIn({
  security,
  securityRequirements,
}: Pick<CardSource, "security" | "securityRequirements">): string[][] | undefined {
  if (!security && !securityRequirements) return undefined;
  return [...(security ?? []), ...(securityRequirements ?? []).map(({ schemes }) => schemes)].map(Object.keys);
}

/** Whether a caller who follows this scheme may send a bearer token, which is all that the config's `auth` reads. */
function carriesBearer(written: Scheme = {}): boolean {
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
  throw invalidCard(
    `The card demands a credential (${names}) that nothing checks. ${fix}, or remove securitySchemes and security from the card.`,
  );
}
