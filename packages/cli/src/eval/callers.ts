// Who sends each message of a case.
import { type A2AConnection, connectA2A } from "@bradk/a2a-client";
import { BradkError } from "@bradk/core";
import { z } from "zod";
import { withCredentialFix } from "../credential-fix.js";
import { invalidInput } from "../invalid-input.js";
import { Routes } from "../routes.js";
import type { Case } from "./cases.js";

const CARD_TIMEOUT_MS = 10_000;

type Headers = Record<string, string>;

/** Someone who talks to the agent. Only one that the cases can name has a `name`. */
export interface Caller {
  name?: string;
  roles: string[];
  headers: Headers;
  agent: A2AConnection;
}

/** A caller that the cases can name. `token` is undefined if `variable` is not set. */
export interface Credential {
  variable: string;
  token: string | undefined;
}

/** The callers of one running agent. */
export class Callers {
  private constructor(
    /** Sends what names nobody. */
    readonly usual: Caller,
    private readonly named: Caller[],
  ) {}

  /** Connects each caller that `cases` need. It throws if they name one that there is not. */
  static async connect(
    { url, credentials, usual }: { url: string; credentials: Map<string, Credential>; usual?: string },
    cases: Case[],
    common: Headers,
    interrupt: AbortSignal,
  ): Promise<Callers> {
    const wanted = new Set(
      cases.flatMap(({ as, turns }) => [as, ...turns.map((turn) => turn.as)].flatMap((n) => n ?? [])),
    );
    const needsRoles = [...wanted].some((name) => !credentials.has(name));
    const named: Caller[] = [];
    for (const [name, { variable, token }] of credentials) {
      if (!token && wanted.has(name)) throw invalidInput(`${variable} is not set. Set it to the token of ${name}.`);
      if (!token || !(needsRoles || wanted.has(name) || name === usual)) continue;
      if (!/^[\x21-\x7e]+$/.test(token))
        throw invalidInput(`${variable} must be a token, in ASCII and with no spaces.`);
      const headers = { ...common, authorization: `Bearer ${token}` };
      const agent = await connect(url, headers, interrupt);
      named.push({ name, headers, agent, roles: needsRoles ? await rolesAt(agent, headers, variable) : [] });
    }
    const known = named.flatMap(({ name = "", roles }) => [name, ...roles]);
    const unknown = [...wanted].find((name) => !known.includes(name));
    if (unknown !== undefined) {
      const others = known.length > 0 ? `There are: ${[...new Set(known)].join(", ")}. ` : "";
      const fix = "List a caller under callers, as in `callers: { lead: { token-env: LEAD_TOKEN } }`.";
      throw invalidInput(`"${unknown}" is no caller, nor the role of one whose token is set. ${others}${fix}`);
    }
    const first = named.find(({ name }) => name === usual);
    return new Callers(
      first ?? { roles: [], headers: common, agent: await connect(url, common, interrupt).catch(withCredentialFix) },
      named,
    );
  }

  /** The caller of that name, or else one with that role. If there is a choice, that is not the `requester`. */
  find(name: string, requester?: Caller): Caller {
    const holders = this.named.filter(({ roles }) => roles.includes(name));
    const other = holders.find(({ headers }) => headers.authorization !== requester?.headers.authorization);
    return this.named.find((caller) => caller.name === name) ?? other ?? holders[0] ?? this.usual;
  }
}

/** Only the card has a time-out here, since each turn has its own. */
async function connect(url: string, headers: Headers, interrupt: AbortSignal): Promise<A2AConnection> {
  const timeout = AbortSignal.timeout(CARD_TIMEOUT_MS);
  const signal = AbortSignal.any([interrupt, timeout]);
  return connectA2A(url, { headers, signal, timeoutMs: Infinity }).catch((error) => {
    if (!timeout.aborted) throw error;
    const message = `The agent at ${new URL(url).origin} did not answer for ${CARD_TIMEOUT_MS / 1000} s.`;
    throw new BradkError("dependency_unreachable", message);
  });
}

/** The agent is asked, since a role may come from a JWT or from its code. */
async function rolesAt({ endpoint }: A2AConnection, headers: Headers, variable: string): Promise<string[]> {
  const me = z.object({ roles: z.array(z.string()) });
  const { roles } = await new Routes(endpoint.href, headers).get(me, { path: ["me"] }).catch((error) => {
    if (!BradkError.is(error, "unauthorized")) throw error;
    throw new BradkError("unauthorized", `The agent at ${endpoint.origin} does not take the token in ${variable}.`);
  });
  return roles;
}
