import type { AgentCard } from "@bradk/core";
import { z } from "zod";
import { CALL_TOOL, CARD_TOOL } from "../agent-wire.js";
import type { Tool } from "../sdk/server.js";

const OPTIONAL = {
  context_id: "The conversation to go on with, or whose question this answers. Leave it out to start a new one.",
  message_id: "A unique id, such as a UUID. A call that is repeated with it joins the first and does not run again.",
  task_id: "The waiting task that this answers.",
  question_id: "The question that this answers. If another is open by then, it is not answered.",
};

// Models and Python callers write null or "" for an argument that they mean to leave out.
const optional = z
  .string({ error: "must be a string" })
  .nullish()
  .transform((value) => value || undefined);

/** The arguments of `call_agent`. */
export const callArguments = z.object({
  query: z.string({ error: "must be a string that holds the message for the agent" }),
  context_id: optional,
  message_id: optional,
  task_id: optional,
  question_id: optional,
});

/** The two tools, described from the card so that a model can tell when to call this agent. */
export function toolsOf({ name, description, skills }: AgentCard): Tool[] {
  const optionals = Object.entries(OPTIONAL).map(([key, description]) => [key, { type: "string", description }]);
  const query = { type: "string", description: "The request, or the answer to the agent's question." };
  return [
    {
      name: CARD_TOOL,
      description: `Returns the agent card of ${name} as JSON: what it is, and what it can do.`,
      inputSchema: { type: "object", properties: {} },
      annotations: { readOnlyHint: true },
    },
    {
      name: CALL_TOOL,
      description: [
        `Sends a message to ${name} and returns its answer, or a question of its own. ${description}`.trim(),
        ...skills.map((skill) => `- ${skill.name}: ${skill.description}`),
      ].join("\n"),
      inputSchema: { type: "object", properties: { query, ...Object.fromEntries(optionals) }, required: ["query"] },
    },
  ];
}
