import type { Task } from "../run/task.js";
import type { Settings } from "../settings/settings.js";
import { isFinal, type OwnerRules, type Store } from "../store/store.js";
import { type AuthMethod, ownerOf } from "./sender.js";

const ownerFor = (method: AuthMethod, name: string) => ownerOf({ caller: { name }, method });

/**
 * Works out who stored a task of format 1, from its claims and the ways in that are configured: a token brings no
 * claims, a JWT brings its issuer's, and a hook brings any. What no configured caller can have stored stays nobody's.
 */
export function format1Owners(auth: Settings["auth"], hasHook: boolean, store: Store<Task>): OwnerRules<Task> {
  const { tokens = {}, jwt } = auth ?? {};

  const methodOf = ({ owner: name, caller }: Task): AuthMethod | undefined => {
    const claims = caller?.claims;
    if (!claims && Object.hasOwn(tokens, name)) return "token";
    const isJwt = jwt && typeof claims?.exp === "number" && claims[jwt.nameClaim] === name;
    // A hook may check another issuer's tokens. Without one, another issuer is this one under an older address.
    if (isJwt && (!hasHook || (claims.iss === jwt.issuer && [claims.aud].flat().includes(jwt.audience)))) return "jwt";
    return hasHook ? "hook" : undefined;
  };

  return {
    ofTask(task) {
      const method = methodOf(task);
      if (!method) return undefined;
      const caller = isFinal(task.state) ? { name: task.owner } : task.caller;
      return { ...task, owner: ownerFor(method, task.owner), caller };
    },
    async ofName(name) {
      const configured = { token: Object.hasOwn(tokens, name), jwt: jwt !== undefined, hook: hasHook };
      const possible = (["token", "jwt", "hook"] as const)
        .filter((way) => configured[way])
        .map((way) => ownerFor(way, name));
      const lists = await Promise.all(possible.map((owner) => store.list({ owner, limit: 1 })));
      const seen = possible.filter((_owner, index) => lists[index]?.total);
      if (seen.length > 0) return seen.length === 1 ? seen[0] : undefined;
      // The config names a token's holder, while an issuer or a hook only might have had such a caller.
      return configured.token || possible.length === 1 ? possible[0] : undefined;
    },
  };
}
