import { isDirectToolOutput } from "@langchain/core/messages";
import type { StructuredToolInterface } from "@langchain/core/tools";
import { Player } from "./player.js";
import type { Recorder } from "./recorder.js";

const INTERCEPTED = new WeakSet<object>();
const GUARDED = Symbol.for("bradk.approval");

const asJson = (value: unknown): unknown => (value === undefined ? undefined : JSON.parse(JSON.stringify(value)));

/**
 * Records or replays a tool in place, since a graph usually imports its tools, and returns what undoes that. `_call` is
 * what every LangChain tool implements, so its schema and callbacks still run.
 */
export function interceptTool(tool: StructuredToolInterface, backend: Recorder | Player): () => void {
  const run: unknown = Reflect.get(tool, "_call");
  const { name } = tool;
  if (typeof run !== "function") throw new Error(`${name} is not a LangChain tool. Make it with tool().`);
  if (GUARDED in tool)
    throw new Error(`${name} is guarded. Give the cassette the tool that requireApproval was given.`);
  if (INTERCEPTED.has(tool))
    throw new Error(`${name} is in a cassette already. Tests that share it must run one at a time.`);
  if (!(backend instanceof Player)) backend.addTrack(name);

  async function intercepted(this: unknown, ...args: unknown[]): Promise<unknown> {
    // A timeline has the arguments as the model gave them, before the schema's defaults, and a result's content alone.
    const isSaved = backend instanceof Player && backend.recording.task !== undefined;
    const request = { body: asJson((isSaved ? Object(args[2]).toolCall?.args : undefined) ?? args[0]) };
    backend.secrets.learnFields(request);
    if (backend instanceof Player) {
      const { json, error } = await backend.answer(name, request);
      if (error !== undefined) throw new Error(error);
      return isSaved && Reflect.get(tool, "responseFormat") === "content_and_artifact" ? [json, undefined] : json;
    }
    const call = backend.begin(name, request);
    try {
      // The check above does not narrow `run` in here.
      const result: unknown = await Reflect.apply(run as () => unknown, this, args);
      if (isDirectToolOutput(result)) {
        backend.problems.push(`${name} returned a message or a Command. Only a result that is JSON can be recorded.`);
      }
      call.response = { json: asJson(result) };
      return result;
    } catch (error) {
      if (Reflect.get(Object(error), "is_bubble_up")) {
        backend.problems.push(`${name} asks a question, which a replay would skip. Leave it out of the cassette.`);
      }
      call.response = { error: error instanceof Error ? error.message : String(error) };
      throw error;
    }
  }

  const own = Object.getOwnPropertyDescriptor(tool, "_call");
  Object.defineProperty(tool, "_call", { value: intercepted, configurable: true });
  INTERCEPTED.add(tool);
  return () => {
    INTERCEPTED.delete(tool);
    if (own) Object.defineProperty(tool, "_call", own);
    else Reflect.deleteProperty(tool, "_call");
  };
}
