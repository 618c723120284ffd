import type { CardSource } from "./load-card.js";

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
export function inBothForms(scheme: Scheme): Scheme {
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
