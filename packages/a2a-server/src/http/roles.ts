// What a caller's credential lets it be: its roles, and whether a JWT has the claims that are required.
import type { Caller, Settings } from "@bradk/core";
import type { AuthMethod, Sender } from "@bradk/core/runtime";
import { isJsonObject } from "@bradk/core/spi";

type Auth = NonNullable<Settings["auth"]>;
type Claims = Record<string, unknown>;

/** A claim by its name, or by a path of names with dots between. A name may hold dots itself, as a URL does. */
function claimAt(claims: unknown, path: string): unknown {
  if (!isJsonObject(claims)) return undefined;
  if (Object.hasOwn(claims, path)) return claims[path];
  const inner = Object.keys(claims).filter((name) => path.startsWith(`${name}.`));
  return inner.map((name) => claimAt(claims[name], path.slice(name.length + 1))).find((value) => value !== undefined);
}

/** A claim's values. Only scopes are written as one text with spaces between, and some issuers call them `scp`. */
export function valuesOf(claims: Claims, path: string): string[] {
  const isScope = path === "scope" || path === "scp";
  const claim = isScope ? (claims.scope ?? claims.scp) : claimAt(claims, path);
  const values = [claim].flat().filter((value) => ["string", "number", "boolean"].includes(typeof value));
  return values.flatMap((value) => (isScope ? String(value).split(" ") : String(value)));
}

/** The first claim under `require` that a JWT does not satisfy. */
export function missingClaim(claims: Claims, required: Record<string, string | string[]> = {}): string | undefined {
  const isMet = (path: string, wanted: string | string[]) =>
    [wanted].flat().every((value) => valuesOf(claims, path).includes(value));
  return Object.entries(required).find(([path, wanted]) => !isMet(path, wanted))?.[0];
}

/** Gives callers their roles, and says which caller a bare name in the config or the program stands for. */
export class Roles {
  readonly #byName = new Map<string, string[]>();

  constructor(
    private readonly auth: Auth | undefined,
    private readonly hasHook: boolean,
  ) {
    for (const [role, names] of Object.entries(auth?.roles ?? {}))
      for (const name of names) this.#byName.set(name, [...(this.#byName.get(name) ?? []), role]);
  }

  /** The caller with the roles that it brought and those of the config. A token's name there is that token's alone. */
  withRoles({ name, claims, roles: brought = [] }: Caller, method: AuthMethod): Caller {
    const isMeant = method === "token" || !this.#hasToken(name);
    const roles = [...new Set([...brought, ...((isMeant && this.#byName.get(name)) || [])])];
    return { name, claims, ...(roles.length > 0 && { roles }) };
  }

  /** The holder of the token with this name, or else the issuer's caller, or else the hook's. */
  senderFor(caller: Caller): Sender {
    const others = this.auth?.jwt ? "jwt" : this.hasHook ? "hook" : "program";
    const method = this.#hasToken(caller.name) ? "token" : others;
    return { caller: this.withRoles(caller, method), method };
  }

  /** The holder of the token with this name, or else everyone else who may have that name. */
  namesakes(name: string): Sender[] {
    const methods = this.#hasToken(name) ? (["token"] as const) : (["jwt", "hook", "program"] as const);
    return methods.map((method) => ({ caller: { name }, method }));
  }

  #hasToken(name: string): boolean {
    return Object.hasOwn(this.auth?.tokens ?? {}, name);
  }
}
