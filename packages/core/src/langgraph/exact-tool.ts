import { isDirectToolOutput } from "@langchain/core/messages";
import { StructuredTool, type StructuredToolInterface } from "@langchain/core/tools";
import { jsonReady } from "../json-ready.js";

/** A copy is made once, since V8 is slow to meet a new prototype. */
const copies = new WeakMap<object, StructuredToolInterface>();

/**
 * LangChain writes a result with a bigint in it as "[object Object]", and a map or a set as "{}". No public hook sees
 * the result before that, so this copy of the tool wraps the private `_call`.
 */
export function withExactResult(tool: StructuredToolInterface): StructuredToolInterface {
  if (typeof Reflect.get(tool, "_call") !== "function" || tool.invoke !== StructuredTool.prototype.invoke) return tool;
  const known = copies.get(tool);
  if (known) return known;
  const hasArtifact = Reflect.get(tool, "responseFormat") === "content_and_artifact";
  const exact = (content: unknown) => (isDirectToolOutput(content) ? content : jsonReady(content));
  const _call = async (...args: unknown[]) => {
    // Looked up now, since a cassette may have replaced it.
    const result: unknown = await Reflect.get(tool, "_call").apply(tool, args);
    if (!hasArtifact) return exact(result);
    return Array.isArray(result) ? result.map((item, index) => (index === 0 ? exact(item) : item)) : result;
  };
  const copy = Object.create(tool, { _call: { value: _call, writable: true } });
  copies.set(tool, copy);
  return copy;
}
