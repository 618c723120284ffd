import type { IncomingHttpHeaders } from "node:http";
import { BradkError, type Caller, type Logger, type Settings } from "@bradk/core";
import { type AuthMethod, callerName, invalidConfig } from "@bradk/core/runtime";
import { digest } from "@bradk/core/spi";
import { z } from "zod";
import { rateLimit } from "./rate-limit.js";
import { missingClaim, type Roles, valuesOf } from "./roles.js";

/** Says who sent a request, and with which `roles` if any, or returns undefined to refuse it. */
export type Authenticate = (request: {
  headers: IncomingHttpHeaders;
}) => Caller | undefined | Promise<Caller | undefined>;

type JwtSettings = NonNullable<NonNullable<Settings["auth"]>["jwt"]>;

/** As `Authenticate`. "expired" is a refusal of a token that the issuer did sign. */
type Check = (headers: IncomingHttpHeaders) => Promise<Caller | "expired" | undefined>;

const MAX_FAILURES_PER_MINUTE = 60;

const bearerOf = (headers: IncomingHttpHeaders) => /^bearer +(\S+) *$/i.exec(headers.authorization ?? "")?.[1];

function byToken(tokens: Record<string, string | string[]>): Check {
  // Looked up by hash, so that the time taken says nothing about a token.
  const names = new Map<string, string>();
  for (const [name, hash] of Object.entries(tokens).flatMap(([name, own]) =>
    [own].flat().map((token) => [name, digest(token)] as const),
  )) {
    if ((names.get(hash) ?? name) !== name)
      throw invalidConfig("auth.tokens gives two callers the same token. Give each its own.");
    names.set(hash, name);
  }
  return async (headers) => {
    const name = names.get(digest(bearerOf(headers)));
    return name === undefined ? undefined : { name };
  };
}

async function byJwt({ issuer, audience, jwksUrl, nameClaim, rolesClaim, require }: JwtSettings): Promise<Check> {
  const { createRemoteJWKSet, jwtVerify, errors } = await import("jose");
  const keys = createRemoteJWKSet(new URL(jwksUrl));
  const checks = { issuer, audience, requiredClaims: ["exp"], clockTolerance: 5 };
  const verify = (token: string) =>
    jwtVerify(token, keys, checks).catch(async (error) => {
      if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error;
      // The token names no key, and the issuer has several, as while it changes them.
      for await (const key of error) {
        const verified = await jwtVerify(token, key, checks).catch(() => undefined);
        if (verified) return verified;
      }
      throw error;
    });
  return async (headers) => {
    const token = bearerOf(headers);
    if (!token) return undefined;
    try {
      const { payload } = await verify(token);
      const name = payload[nameClaim];
      const missing = missingClaim(payload, require);
      if (missing) throw new BradkError("forbidden", `That token lacks the ${missing} that this agent requires.`);
      const roles = rolesClaim === undefined ? [] : valuesOf(payload, rolesClaim);
      return typeof name === "string" ? { name, claims: payload, roles } : undefined;
    } catch (cause) {
      if (BradkError.is(cause)) throw cause;
      if (cause instanceof errors.JWTExpired) return "expired";
      const aboutKeys = ["ERR_JOSE_GENERIC", "ERR_JWKS_TIMEOUT", "ERR_JWKS_INVALID"];
      if (cause instanceof errors.JOSEError && !aboutKeys.includes(cause.code)) return undefined;
      throw new BradkError("auth_unavailable", "The keys that check tokens cannot be fetched now. Try again shortly.", {
        cause,
      });
    }
  };
}

function byHook(hook: Authenticate): Check {
  return async (headers) => {
    try {
      const caller = await hook({ headers });
      if (!z.array(z.string()).optional().safeParse(caller?.roles).success)
        throw new TypeError("A caller's roles must be a list of names.");
      return caller;
    } catch (cause) {
      // An HTTP client's error has a `statusCode`, by which it would pass for a complaint about our caller's request.
      throw BradkError.is(cause) ? cause : new Error("The authenticate hook failed.", { cause });
    }
  };
}

/**
 * Tries the config's tokens, then its JWT issuer, then the user's hook. Undefined when there is none of them. Failures
 * are limited by address. A good credential always passes, since behind a proxy all callers have one address.
 */
export async function authenticator(
  { auth, limits }: Settings,
  hook: Authenticate | undefined,
  roles: Roles,
  logger: Logger,
) {
  const checks = new Map<AuthMethod, Check>();
  if (auth?.tokens && Object.keys(auth.tokens).length > 0) checks.set("token", byToken(auth.tokens));
  if (auth?.jwt) checks.set("jwt", await byJwt(auth.jwt));
  if (hook) checks.set("hook", byHook(hook));
  if (checks.size === 0 && auth) {
    throw invalidConfig(
      "auth has roles, but nothing that checks who a caller is. Add tokens, jwt or an authenticate hook.",
    );
  }
  if (checks.size === 0) return undefined;
  const countFailure = rateLimit(
    Math.min(MAX_FAILURES_PER_MINUTE, limits.requestsPerMinute),
    "That credential is not accepted, and too many from this address have failed. Send a valid one.",
    (address) => logger.warn({ address }, "Too many requests from one address have failed auth."),
  );
  return async (headers: IncomingHttpHeaders, address: string): Promise<{ caller: Caller; method: AuthMethod }> => {
    let expired = false;
    try {
      for (const [method, check] of checks) {
        const caller = await check(headers);
        if (caller === "expired") expired = true;
        else if (caller && callerName.safeParse(caller.name).success)
          return { caller: roles.withRoles(caller, method), method };
      }
      const problem = headers.authorization ? "That credential is not accepted." : "This agent needs a credential.";
      throw new BradkError("unauthorized", `${problem} Send a valid one, such as Authorization: Bearer <token>.`);
    } catch (error) {
      // Clients renew a token when they get a 401, so an expired one is not counted with its neighbours' failures.
      const refused = BradkError.is(error, "unauthorized") || BradkError.is(error, "forbidden");
      if (!refused) throw error;
      const reason = expired
        ? "expired"
        : error.code === "forbidden"
          ? "forbidden"
          : headers.authorization
            ? "unknown"
            : "none";
      logger.info({ audit: "credential", outcome: "refused", reason, address }, "A request's credential was refused.");
      await countFailure(expired ? digest(bearerOf(headers)) : address);
      throw error;
    }
  };
}
