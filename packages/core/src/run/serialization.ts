import { MemorySaver } from "@langchain/langgraph";
import { BradkError } from "../errors.js";

const { serde } = new MemorySaver();
const decoder = new TextDecoder();

/** A value as text, in LangGraph's checkpoint format, which keeps messages, maps and sets. */
export async function serialize(value: unknown): Promise<string> {
  const [, bytes] = await serde.dumpsTyped({ value });
  const text = decoder.decode(bytes);
  if (text.startsWith("{")) return text;
  // LangGraph writes a notice in place of a value that it cannot write.
  throw new BradkError("invalid_state", "A state or a step's result cannot be stored. Does it hold a bigint?");
}

/** The value that `serialize` was given. */
export async function deserialize<T>(text: string): Promise<T> {
  return (await serde.loadsTyped("json", text)).value;
}
