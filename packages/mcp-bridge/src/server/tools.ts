import type { AgentCard, JsonSchema } from "@bradk/core";
import { asProperty, isJsonObject, publishedSchemas } from "@bradk/core/spi";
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
  query: z.string({ error: "must be a string that holds the message for the agent" }).nullish(),
  data: z.unknown().optional(),
  context_id: optional,
  message_id: optional,
  task_id: optional,
  question_id: optional,
});

/** Many clients check a result by draft 7, in which a tuple's `items` would be the rule for all of it. */
const forAnyDraft = (_key: string, rule: unknown) =>
  isJsonObject(rule) && Array.isArray(rule.prefixItems) ? { ...rule, items: undefined } : rule;

/** A result may be a question or a failure too, so the typed answer is one field of it. */
function resultSchema(outputSchema: JsonSchema): Tool["outputSchema"] {
  const output = JSON.parse(JSON.stringify(asProperty("output", outputSchema), forAnyDraft));
  const text = { type: "string" };
  return {
    type: "object",
    properties: { state: text, text, context_id: text, task_id: text, output },
    required: ["state", "text"],
  };
}

/** The two tools, described from the card so that a model can tell when to call this agent. */
export function toolsOf(card: AgentCard): Tool[] {
  const { name, description, skills } = card;
  const { inputSchema, outputSchema } = publishedSchemas(card);
  const optionals = Object.entries(OPTIONAL).map(([key, description]) => [key, { type: "string", description }]);
  const query = {
    type: "string",
    description: `${inputSchema ? "The" : "The request, or the"} answer to the agent's question.`,
  };
  const data = inputSchema && { data: { description: "The request.", ...asProperty("data", inputSchema) } };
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
      inputSchema: {
        type: "object",
        properties: { ...data, query, ...Object.fromEntries(optionals) },
        required: data ? [] : ["query"],
      },
      ...(outputSchema && { outputSchema: resultSchema(outputSchema) }),
    },
  ];
}
