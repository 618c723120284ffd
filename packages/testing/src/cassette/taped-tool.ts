import type { StructuredToolInterface } from "@langchain/core/tools";
import { Player } from "./player.js";
import type { Recorder } from "./recorder.js";
import type { Secrets } from "./secrets.js";

const TAPED = new WeakSet<object>();
const GUARDED = Symbol.for("bradk.approval");

const asJson = (value: unknown): unknown => (value === undefined ? undefined : JSON.parse(JSON.stringify(value)));

/**
 * Records or replays a tool in place, since a graph usually imports its tools, and returns what undoes that. `_call` is
 * what every LangChain tool implements, so its schema and callbacks still run.
 */
export function tapeTool(tool: StructuredToolInterface, deck: Recorder | Player, secrets: Secrets): () => void {
  const run: unknown = Reflect.get(tool, "_call");
  const { name } = tool;
  if (typeof run !== "function") throw new Error(`${name} is not a LangChain tool. Make it with tool().`);
  if (GUARDED in tool)
    throw new Error(`${name} is guarded. Give the cassette the tool that requireApproval was given.`);
  if (TAPED.has(tool)) throw new Error(`${name} is in a cassette already. Tests that share it must run one at a time.`);
  if (!(deck instanceof Player)) deck.addTrack(name);

  async function taped(this: unknown, ...args: unknown[]): Promise<unknown> {
    const request = { body: asJson(args[0]) };
    secrets.learnFields(request);
    if (deck instanceof Player) {
      const { json, error } = await deck.answer(name, request);
      if (error === undefined) return json;
      throw new Error(error);
    }
    const call = deck.begin(name, request);
    try {
      // The check above does not narrow `run` in here.
      const result: unknown = await Reflect.apply(run as () => unknown, this, args);
      if (Reflect.get(Object(result), "lc_direct_tool_output")) {
        deck.problems.push(`${name} returned a message or a Command. Only a result that is JSON can be recorded.`);
      }
      call.response = { json: asJson(result) };
      return result;
    } catch (error) {
      if (Reflect.get(Object(error), "is_bubble_up")) {
        deck.problems.push(`${name} asks a question, which a replay would skip. Leave it out of the cassette.`);
      }
      call.response = { error: error instanceof Error ? error.message : String(error) };
      throw error;
    }
  }

  const own = Object.getOwnPropertyDescriptor(tool, "_call");
  Object.defineProperty(tool, "_call", { value: taped, configurable: true });
  TAPED.add(tool);
  return () => {
    TAPED.delete(tool);
    if (own) Object.defineProperty(tool, "_call", own);
    else Reflect.deleteProperty(tool, "_call");
  };
}
