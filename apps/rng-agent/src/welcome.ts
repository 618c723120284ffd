const NO_LLM = `No MODEL is set, so this agent is running on a few built-in rules. It is NOT an LLM. To use one, put
MODEL=openai:gpt-4.1-mini and OPENAI_API_KEY=... in apps/rng-agent/.env. A key alone does not count.\n\n`;

const parts = [{ kind: "text", text: "Generate a few numbers greater than 40" }];
const message = { messageId: "1", role: "user", parts };
const request = { jsonrpc: "2.0", id: 1, method: "message/stream", params: { message } };

/** What the agent prints once it is listening. */
export function welcome(url: string, hasLlm: boolean): string {
  return `\n${hasLlm ? "" : NO_LLM}The RNG Agent is at ${url}. Try it:

  curl -N '${url.replaceAll("'", "%27")}' -H 'Content-Type: application/json' -d '${JSON.stringify(request)}'\n`;
}
