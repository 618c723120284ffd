import { type AgentConfig, attachFile } from "@bradk/core";
import { choiceOf, legalToolName } from "@bradk/core/calls";
import { digest } from "@bradk/core/spi";
import { type StructuredToolInterface, tool } from "@langchain/core/tools";
import type { z } from "zod";
import { truncate } from "../loop/tool-result.js";
import { agentArguments, filesNamed } from "../loop/turn-files.js";
import { type AnyRemoteAgent, callWith, callWithFiles } from "./call-with-files.js";
import { answerText } from "./remote-result.js";
import { type TypedArguments, typedArguments } from "./typed-arguments.js";

/** Some providers refuse a longer description. */
const DESCRIPTION_CHARS = 1024;

function snakeCase(name: string): string {
  const words = name
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/(?<=[a-z])(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z])/g, " ")
    .match(/[A-Za-z\d]+/g);
  return words?.join("_").toLowerCase() ?? `agent_${digest(name).slice(0, 8)}`;
}

function toolName(...names: string[]): string {
  return legalToolName(["call", ...names.map(snakeCase)].join("_"));
}

function describe({ name, card }: AnyRemoteAgent): string {
  const skills = (card?.skills ?? []).map((skill) => `- ${[skill.name, skill.description].filter(Boolean).join(": ")}`);
  const about = [`Asks the agent "${name}".`, card?.description].filter(Boolean).join(" ");
  return truncate([about, ...skills].join("\n"), DESCRIPTION_CHARS);
}

/**
 * A remote agent as the tool `call_<official name in snake_case>`, described from its card. A typed agent's input schema
 * is the tool's. Its questions and files go up to the caller, and its failure is an error result for the model.
 *
 * @example const tools = [agentTool(config.remoteAgent("Tuning Agent"))];
 */
export function agentTool(agent: AnyRemoteAgent, { name = toolName(agent.name) } = {}): StructuredToolInterface {
  const formOf = (args: unknown) => choiceOf<TypedArguments["form"] | "text">(name, args);
  const send = async (args: z.output<typeof agentArguments> & { value?: unknown }) => {
    const choice = formOf(args);
    const form = choice.made ?? typedArguments(agent)?.form ?? "text";
    choice.keep(form);
    const request = form === "text" ? { text: args.query } : { data: form === "value" ? args.value : args };
    const names = form === "text" ? args.files : undefined;
    const result = (names ? callWith : callWithFiles)(agent, request, await filesNamed(names));
    return answerText(await result, attachFile);
  };
  const made = tool(send, { name, description: describe(agent), schema: agentArguments });
  const { call } = made;
  // A call that is under way is not held to a schema that came after it: the agent has its message already.
  made.call = function (this: typeof made, args, ...rest) {
    const self = formOf(args).made ? Object.create(this, { schema: { value: {} } }) : this;
    return Reflect.apply(call, self, [args, ...rest]);
  };
  // The card may get its schema, or another, after the tool is made.
  return Object.defineProperty(made, "schema", { get: () => typedArguments(agent)?.schema ?? agentArguments });
}

/**
 * A tool for each remote agent that can be reached now. Where two would share a name, or one would have the name of a
 * tool in `beside`, the name from the config is added.
 *
 * @example const agent = new Agent({ tools: () => agentTools(config) });
 */
export async function agentTools(
  config: AgentConfig,
  { beside = [] }: { beside?: readonly { name: string }[] } = {},
): Promise<StructuredToolInterface[]> {
  await config.listAgentCards(); // tries those that have not been reached yet
  const agents = config.listRemoteAgents().filter(({ reached }) => reached);
  const wanted = [...beside.map(({ name }) => name), ...agents.map(({ name }) => toolName(name))];
  const taken = new Set(wanted);
  return agents.map(({ name: official, assignedName }) => {
    let name = toolName(official);
    if (wanted.indexOf(name) !== wanted.lastIndexOf(name)) {
      name = toolName(official, assignedName);
      if (taken.has(name)) name = legalToolName(`${name}_${digest(assignedName).slice(0, 6)}`);
      taken.add(name);
    }
    return agentTool(config.remoteAgent(assignedName), { name });
  });
}
