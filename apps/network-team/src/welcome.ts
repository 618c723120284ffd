const NO_LLM = `No MODEL is set, so the agents are running on a few built-in rules. They are NOT an LLM.
To use one, set MODEL and that provider's key in the environment or in apps/network-team/.env (see .env.example).

`;

function curl(url: string, text: string): string {
  const message = { messageId: "1", contextId: "demo", role: "user", parts: [{ kind: "text", text }] };
  const request = { jsonrpc: "2.0", id: 1, method: "message/stream", params: { message } };
  return `curl -N '${url.replaceAll("'", "%27")}' -H 'Content-Type: application/json' -d '${JSON.stringify(request)}'`;
}

/** What the team prints once every member is listening. */
export function welcome(url: string, hasLlm: boolean): string {
  return `
${hasLlm ? "" : NO_LLM}The supervisor is at ${url}. Ask it for a fix, then approve the change:

  ${curl(url, "Fix the slow cell-2")}

  ${curl(url, "yes")}
`;
}
