import { type BaseCheckpointSaver, MemorySaver } from "@langchain/langgraph";
import { isPacked } from "./checkpoint-values.js";
import { readFormat1 } from "./format-1.js";

const { serde: langGraph } = new MemorySaver();
const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];

const serde: BaseCheckpointSaver["serde"] = {
  async dumpsTyped(value) {
    return isPacked(value) ? ["json", encoder.encode(JSON.stringify(value))] : langGraph.dumpsTyped(value);
  },
  async loadsTyped(type, data) {
    if (type !== "json") return langGraph.loadsTyped(type, data);
    return readFormat1(JSON.parse(typeof data === "string" ? data : decoder.decode(data)));
  },
};

/**
 * Replaces LangGraph's serializer in a store's checkpointer with one that writes the same bytes. It does not walk a
 * packed value again, and it can read an old checkpoint whose data looks like a class. A store's own serializer stays.
 */
export function replaceDefaultSerde(checkpointer: BaseCheckpointSaver): void {
  if (checkpointer.serde.constructor.name === langGraph.constructor.name) checkpointer.serde = serde;
}
