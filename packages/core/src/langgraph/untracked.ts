// LangGraph leaves an `UntrackedValue` out of a checkpoint's fields, but not out of an input, a `Send` or a `Command`.
import { Command, isCommand, type LangGraphRunnableConfig, Send, UntrackedValueChannel } from "@langchain/langgraph";
import { graphOf, type PregelGraph } from "./pregel-graph.js";

/** The untracked fields of the graphs that one run has started. */
export class UntrackedFields {
  readonly #names = new Set<string>();

  add({ channels }: PregelGraph): void {
    for (const name in channels) if (channels[name] instanceof UntrackedValueChannel) this.#names.add(name);
  }

  /**
   * A state, an update, a `Send` or a `Command` of `graph`, or a list of them, as it may be stored. A subgraph is handed
   * fields that only its parent declares, and hands back some that only it does, so those go too.
   */
  omit(graph: PregelGraph | undefined, value: unknown): unknown {
    if (this.#names.size === 0) return value;
    const isKept = ([name]: [string, unknown]) => {
      const channel = graph && Object.hasOwn(graph.channels, name) ? graph.channels[name] : undefined;
      return channel ? !(channel instanceof UntrackedValueChannel) : !this.#names.has(name);
    };
    const ofSend = (send: Send) => new Send(send.node, omit(send.args), { timeout: send.timeout });
    const omit = (item: unknown): unknown => {
      if (Array.isArray(item)) return item.map(omit);
      if (item instanceof Send) return ofSend(item);
      if (isCommand(item)) {
        const { graph, resume, update, goto = [] } = item;
        const kept = Object.entries(update ?? {}).filter(isKept);
        return new Command({
          graph,
          resume,
          update: Array.isArray(update) ? update.filter(isKept) : update && Object.fromEntries(kept),
          goto: [goto].flat().map((to) => (to instanceof Send ? ofSend(to) : to)),
        });
      }
      if (typeof item !== "object" || item === null || Object.getPrototypeOf(item) !== Object.prototype) return item;
      return Object.fromEntries(Object.entries(item).filter(isKept));
    };
    return omit(value);
  }

  /** The same, for the result of a tool or a step at `config`. Only a `Command` is an update; any other is data. */
  omitFromResult(config: LangGraphRunnableConfig, result: unknown): unknown {
    return isCommand(result) ? this.omit(graphOf(config), result) : result;
  }
}
