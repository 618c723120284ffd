import { cancel, confirm, isCancel, select, text } from "@clack/prompts";
import { EXIT } from "../exit-codes.js";
import { type Choices, PROVIDERS } from "./choices.js";

async function answerTo<T>(prompt: Promise<T>): Promise<Exclude<T, symbol>> {
  const answer = await prompt;
  if (!isCancel(answer)) return answer as Exclude<T, symbol>; // the only symbol is the one for a cancel
  cancel("Nothing was written.");
  process.exit(EXIT.interrupted);
}

/** Asks for the project's name. */
export function askName(): Promise<string> {
  return answerTo(text({ message: "What is the agent called?", placeholder: "my-agent", defaultValue: "my-agent" }));
}

/** Asks for each choice that the options leave open. */
export async function askChoices(given: Partial<Choices>): Promise<Choices> {
  const templates: { value: Choices["template"]; hint: string }[] = [
    { value: "simple", hint: "a model with instructions and tools" },
    { value: "graph", hint: "your own state and nodes" },
    { value: "no-code", hint: "only agent.json and config.yaml" },
    { value: "team", hint: "a supervisor and two workers, in one project" },
  ];
  const stores: { value: Choices["store"]; hint: string }[] = [
    { value: "sqlite", hint: "one file, one process" },
    { value: "postgres", hint: "any number of replicas" },
    { value: "memory", hint: "lost on restart" },
  ];
  // Object.keys forgets the keys' type.
  const providers = Object.keys(PROVIDERS).map((value) => ({ value: value as Choices["provider"] }));
  return {
    template: given.template ?? (await answerTo(select({ message: "What kind of agent?", options: templates }))),
    provider: given.provider ?? (await answerTo(select({ message: "Whose model?", options: providers }))),
    store: given.store ?? (await answerTo(select({ message: "Where does it keep its tasks?", options: stores }))),
    mcp: given.mcp ?? (await answerTo(confirm({ message: "Will it use or serve MCP?", initialValue: false }))),
  };
}
