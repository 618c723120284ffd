const NO_LLM = `No MODEL is set, so this agent is running on a few built-in rules. It is NOT an LLM.
To use one, set MODEL and that provider's key in the environment or in apps/rng-agent/.env (see .env.example):

  MODEL=openai:gpt-4.1-mini
  OPENAI_API_KEY=...

A provider's key alone does not count.

`;

const request = {
  jsonrpc: "2.0",
  id: 1,
  method: "message/stream",
  params: {
    message: {
      messageId: "1",
      role: "user",
      parts: [{ kind: "text", text: "Generate a few numbers greater than 40" }],
    },
  },
};

/** What the agent prints once it is listening. */
export function welcome(url: string, hasLlm: boolean): string {
  return `
${hasLlm ? "" : NO_LLM}The RNG Agent is at ${url}. Try it:

  curl -N '${url.replaceAll("'", "%27")}' -H 'Content-Type: application/json' -d '${JSON.stringify(request)}'
`;
}
