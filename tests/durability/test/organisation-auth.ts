const CALLERS = ["engineer", "lead", "deputy", "ops", "supervisor", "stranger"];

/** Each caller's token is its name and `-token`. The engineer has the lead's role too, and still may not approve itself. */
export const AUTH = {
  tokens: Object.fromEntries(CALLERS.map((name) => [name, `${name}-token`])),
  roles: { "sre-lead": ["lead", "deputy", "engineer"], operator: ["ops"], relay: ["supervisor"] },
};
