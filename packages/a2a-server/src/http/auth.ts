import type { IncomingHttpHeaders } from "node:http";
import { BradkError, type Caller, type Settings } from "@bradk/core";
import { digest } from "@bradk/core/internal";

/** Says who sent a request, or returns undefined to refuse it. */
export type Authenticate = (request: {
  headers: IncomingHttpHeaders;
}) => Caller | undefined | Promise<Caller | undefined>;

type Auth = NonNullable<Settings["auth"]>;

const bearerOf = (headers: IncomingHttpHeaders) => /^bearer +(\S+) *$/i.exec(headers.authorization ?? "")?.[1];

function byToken(tokens: Record<string, string>): Authenticate {
  // Looked up by hash, so that the time taken says nothing about a token.
  const names = new Map(Object.entries(tokens).map(([name, token]) => [digest(token), name]));
  if (names.size < Object.keys(tokens).length) {
    throw new BradkError("invalid_config", "auth.tokens gives two callers the same token. Give each its own.");
  }
  return ({ headers }) => {
    const name = names.get(digest(bearerOf(headers)));
    return name === undefined ? undefined : { name };
  };
}

async function byJwt({ issuer, audience, jwksUrl, nameClaim }: NonNullable<Auth["jwt"]>): Promise<Authenticate> {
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
  return async ({ headers }) => {
    const token = bearerOf(headers);
    if (!token) return undefined;
    try {
      const { payload } = await verify(token);
      const name = payload[nameClaim];
      return typeof name === "string" ? { name, claims: payload } : undefined;
    } catch (cause) {
      const aboutKeys = ["ERR_JOSE_GENERIC", "ERR_JWKS_TIMEOUT", "ERR_JWKS_INVALID"];
      if (cause instanceof errors.JOSEError && !aboutKeys.includes(cause.code)) return undefined;
      throw new BradkError("auth_unavailable", "The keys that check tokens cannot be fetched now. Try again shortly.", {
        cause,
      });
    }
  };
}

function byHook(hook: Authenticate): Authenticate {
  return async (request) => {
    try {
      return await hook(request);
    } catch (cause) {
      // An HTTP client's error has a `statusCode`, by which it would pass for a complaint about our caller's request.
      throw BradkError.is(cause) ? cause : new Error("The authenticate hook failed.", { cause });
    }
  };
}

/** Tries the config's tokens, then its JWT issuer, then the user's hook. Undefined when there is none of them. */
export async function authenticator(auth: Auth | undefined, hook: Authenticate | undefined) {
  const ways = [
    auth?.tokens && byToken(auth.tokens),
    auth?.jwt && (await byJwt(auth.jwt)),
    hook && byHook(hook),
  ].filter((way) => way !== undefined);
  if (ways.length === 0) return undefined;
  return async (headers: IncomingHttpHeaders): Promise<Caller> => {
    for (const way of ways) {
      const caller = await way({ headers });
      // The name owns tasks, and "" is the owner of those from before auth was turned on.
      if (typeof caller?.name === "string" && /^[^\p{Cc}\p{Cs}]{1,256}$/u.test(caller.name))
        return { name: caller.name, claims: caller.claims };
    }
    const problem = headers.authorization ? "That credential is not accepted." : "This agent needs a credential.";
    throw new BradkError("unauthorized", `${problem} Send a valid one, such as Authorization: Bearer <token>.`);
  };
}
