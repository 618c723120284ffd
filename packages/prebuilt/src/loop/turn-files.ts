// The files that a model can name when it calls another agent.
import type { FilePart } from "@bradk/core";
import { callersFiles, type NamedFile, taskFiles, withAmbientConfig } from "@bradk/core/calls";
import { isTextType } from "@bradk/core/spi";
import { type BaseMessage, HumanMessage } from "@langchain/core/messages";
import { getConfig } from "@langchain/langgraph";
import { z } from "zod";
import { NOTE } from "./hints.js";
import type { Toolset } from "./toolset.js";

/** The arguments of a tool that calls an agent. */
export const agentArguments = z.object({
  query: z.string().min(1).describe("What the agent should do, with all that it needs to know."),
  files: z
    .array(z.string())
    .optional()
    .describe("The names of files to send along. Leave it out to send the files of the user's last message."),
});

/** The schemas of the tools that call typed agents, with which the files of the user's last message go. */
export const typedAgentSchemas = new WeakSet<object>();

/** Whether the model can pass files on. */
export const passesFiles = (tools: Toolset): boolean =>
  [...tools.values()].some(({ schema }) => schema === agentArguments || typedAgentSchemas.has(schema));

/** The files of the user's last message, and those of earlier turns, oldest first. */
export interface TurnFiles {
  given: NamedFile[];
  earlier: NamedFile[];
  /** Whether the message is not the task's. */
  areOwn: boolean;
}

/** Where a user's message keeps its turn's files, and where the tools of a loop find them. */
const [KEPT, CONFIG_KEY] = ["bradk_files", "__bradk_files"];

/** `own` are the files of a message that is not the task's. */
export function turnFilesOf(history: readonly BaseMessage[], own: NamedFile[] = []): TurnFiles {
  // `withTurnFiles` put them there.
  const earlier = history.flatMap(({ additional_kwargs }) => (additional_kwargs[KEPT] ?? []) as NamedFile[]);
  taskFiles()?.avoidNames(earlier.map(({ name }) => name));
  return { given: own.length > 0 ? own : (taskFiles()?.given ?? []), earlier, areOwn: own.length > 0 };
}

/** Runs tools that can name these files. */
export function withFilesAtHand<T>(files: TurnFiles | undefined, work: () => Promise<T>): Promise<T> {
  const config = files && getConfig();
  if (!config) return work();
  return withAmbientConfig({ ...config, configurable: { ...config.configurable, [CONFIG_KEY]: files } }, work);
}

/** The files of these names, or with none the user's. */
export async function filesNamed(names: string[] | undefined): Promise<FilePart[]> {
  const { given, earlier, areOwn }: TurnFiles = getConfig()?.configurable?.[CONFIG_KEY] ?? turnFilesOf([]);
  if (!names) return areOwn ? given.map(({ part }) => part) : callersFiles();
  const byName = async (wanted?: string[]) =>
    new Map(
      [...earlier, ...given, ...((await taskFiles()?.later(wanted)) ?? [])].map(({ name, part }) => [name, part]),
    );
  const known = await byName(names);
  const missing = names.find((name) => !known.has(name));
  if (missing === undefined) return [...new Set(names)].flatMap((name) => known.get(name) ?? []);
  const all = [...(await byName()).keys()];
  const hint = all.length > 0 ? `The files are ${JSON.stringify(all)}.` : "There are no files, so leave files out.";
  throw new Error(`There is no file named ${JSON.stringify(missing)}. ${hint}`);
}

const copyOf = ({ id, name, content, additional_kwargs }: BaseMessage, more: object, newContent = content) =>
  new HumanMessage({ id, name, content: newContent, additional_kwargs: { ...additional_kwargs, ...more } });

const listOf = (files: NamedFile[]) =>
  files.map(({ name, part }) => `${JSON.stringify(name)} (${part.mediaType ?? "unknown type"})`).join(", ");

/** The user's message, with a note of its files' names. */
export function withFileNames(input: BaseMessage, { given }: TurnFiles): BaseMessage {
  return given.length > 0 ? copyOf(input, { [NOTE]: `Attached files: ${listOf(given)}` }) : input;
}

/** The files that a model is shown after each refusal, by how widely models take them. */
const FEWER_TYPES = [/^(image\/(png|jpe?g|gif|webp)|application\/pdf)/i, /^image\/(png|jpe?g|gif|webp)/i, /^$/];

/** The user's message for a model that cannot take some of its files. Undefined if none is left to take out. */
export function withFewerFiles(input: BaseMessage, { given }: TurnFiles): BaseMessage | undefined {
  const { content } = input;
  if (typeof content === "string" || given.length === 0) return undefined;
  const texts = content.filter(({ type }) => type === "text");
  const choices = FEWER_TYPES.map((types) =>
    content.filter(
      ({ type, mimeType }) => type === "text" || isTextType(String(mimeType)) || types.test(String(mimeType)),
    ),
  );
  const kept = [...choices, texts].find(({ length }) => length < content.length);
  const note = `Attached files: ${listOf(given)}. Some of them you cannot open, but can still send to an agent.`;
  return kept && copyOf(input, { [NOTE]: note }, kept.length > 0 ? kept : "(No text.)");
}

/** The user's message as the history keeps it, so that a later turn can name this one's files. */
export async function withTurnFiles(input: BaseMessage, { given }: TurnFiles): Promise<BaseMessage> {
  const files = [...given, ...((await taskFiles()?.later()) ?? [])];
  return files.length > 0 ? copyOf(input, { [KEPT]: files }) : input;
}
