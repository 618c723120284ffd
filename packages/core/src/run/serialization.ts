import { MemorySaver } from "@langchain/langgraph";

const { serde } = new MemorySaver();
const decoder = new TextDecoder();

/** A value as text, in LangGraph's checkpoint format, which keeps messages, maps and sets. */
export async function serialize(value: unknown): Promise<string> {
  const [, bytes] = await serde.dumpsTyped({ value });
  return decoder.decode(bytes);
}

/** The value that `serialize` was given. */
export async function deserialize<T>(text: string): Promise<T> {
  return (await serde.loadsTyped("json", text)).value;
}
