// Format 1 stored values with LangGraph's serializer, whose reader takes any data that looks like its marks for them.
import { load } from "@langchain/core/load";
import { BaseMessage } from "@langchain/core/messages";
import { isJsonObject } from "../json.js";
import type { Fields } from "./kinds.js";

/** LangChain puts this around data inside a message that has an `lc` key. */
const ESCAPE = "__lc_escaped__";

/** Reads parsed JSON of format 1. Of LangChain's classes only messages are revived, and a false mark stays data. */
export async function readFormat1(json: unknown, insideMessage = false): Promise<unknown> {
  if (Array.isArray(json)) return Promise.all(json.map((item) => readFormat1(item, insideMessage)));
  if (!isJsonObject(json)) return json;
  if (insideMessage && isJsonObject(json[ESCAPE])) return { [ESCAPE]: await readFields(json[ESCAPE], true) };
  if (json.lc === 2) return readMark(await readFields(json, insideMessage));
  const isMessage =
    json.lc === 1 && json.type === "constructor" && /^langchain\w*,(messages|schema),/.test(`${json.id}`);
  const fields = await readFields(json, insideMessage || isMessage);
  // Loading the outermost message loads those inside it.
  if (!isMessage || insideMessage) return fields;
  const message = await load(JSON.stringify(fields)).catch(() => undefined);
  return BaseMessage.isInstance(message) ? message : json;
}

async function readFields(json: Fields, insideMessage: boolean): Promise<Fields> {
  const entries = Object.entries(json);
  for (const entry of entries) {
    if (typeof entry[1] === "object") entry[1] = await readFormat1(entry[1], insideMessage);
  }
  return Object.fromEntries(entries);
}

function readMark(mark: Fields): unknown {
  const { type, id, args, value } = mark;
  if (type === "undefined") return undefined;
  if (type === "delta_snapshot") return { lg_name: "DeltaSnapshot", value };
  if (type !== "constructor" || !Array.isArray(id) || !Array.isArray(args)) return mark;
  const [first, second] = args;
  try {
    if (id[0] === "Set" && Array.isArray(first)) return new Set(first);
    if (id[0] === "Map" && Array.isArray(first)) return new Map(first);
    if (id[0] === "Uint8Array" && Array.isArray(first)) return new Uint8Array(first);
    if (id[0] === "RegExp" && typeof first === "string") return new RegExp(first, second);
    if (id[0] === "Error" && typeof first === "string") return new Error(first);
  } catch {
    // It only looked like a mark.
  }
  return mark;
}
