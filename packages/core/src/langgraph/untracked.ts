// LangGraph leaves an `UntrackedValue` out of a checkpoint's fields, but not out of an input, a `Send` or a `Command`.
import { Command, isCommand, type LangGraphRunnableConfig, Send, UntrackedValueChannel } from "@langchain/langgraph";
import { AGENTS_ANSWER } from "./channels.js";
import { graphOf, type PregelGraph } from "./pregel-graph.js";

/** The untracked fields of the graphs that one run has started. */
export class UntrackedFields {
  readonly #names = new Set<string>();

  add({ channels }: PregelGraph): void {
    for (const name in channels) if (channels[name] instanceof UntrackedValueChannel) this.#names.add(name);
  }

  /** A state, an update, a `Send` or a `Command` of `graph`, or a list of them, as it may be stored. */
  omit(graph: PregelGraph | undefined, value: unknown): unknown {
    if (this.#names.size === 0) return value;
    const isKept = (entry: unknown) => !Array.isArray(entry) || !this.#isUntracked(graph, entry[0]);
    const ofFields = <Fields>(fields: Fields) =>
      fields && Object.getPrototypeOf(fields) === Object.prototype
        ? Object.fromEntries(Object.entries(fields).filter(isKept))
        : fields;
    const ofSend = ({ node, args, timeout }: Send) => new Send(node, ofFields(args), { timeout });
    const ofCommand = ({ graph, resume, update, goto = [] }: Command) =>
      new Command({
        graph,
        resume,
        update: Array.isArray(update) ? update.filter(isKept) : ofFields(update),
        goto: [goto].flat().map((to) => (to instanceof Send ? ofSend(to) : to)),
      });
    const omit = (item: unknown) =>
      item instanceof Send ? ofSend(item) : isCommand(item) ? ofCommand(item) : ofFields(item);
    return Array.isArray(value) ? value.map(omit) : omit(value);
  }

  /** The same, for the result of a tool or a step at `config`. Only a `Command` is an update; any other is data. */
  omitFromResult(config: LangGraphRunnableConfig, result: unknown): unknown {
    return isCommand(result) ? this.omit(graphOf(config), result) : result;
  }

  /** A subgraph is handed fields that only its parent declares, and hands back some that only it does. */
  #isUntracked(graph: PregelGraph | undefined, name: string): boolean {
    if (graph && Object.hasOwn(graph.channels, name)) return graph.channels[name] instanceof UntrackedValueChannel;
    // `createAgent` does not track its answer. A graph that passes that answer on has made it data of its own.
    return name !== AGENTS_ANSWER && this.#names.has(name);
  }
}
