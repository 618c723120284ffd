import type { LangGraphRunnableConfig } from "@langchain/langgraph";
import { executionOf, nodeOf } from "../langgraph/pregel-config.js";

/**
 * Names where code runs, as in `plan@0.2|step:k1f…|search@0.1#0`: each node by its name, pass and step number. These
 * names are part of the stored format. LangGraph's namespaces hold hashes instead, which its next release may change.
 */
export class Places {
  readonly #names = new Map<string, string>();

  /**
   * A task that format 1 started keeps LangGraph's namespaces, since its journal is keyed by them. `pass` counts the
   * times that the graph has ended with a question and started again.
   */
  constructor(
    private readonly keepsNamespaces: boolean,
    private readonly pass: number,
  ) {}

  /** The place of the node or step that `config` belongs to. */
  of(config: LangGraphRunnableConfig): string {
    const { namespace, name, step, sent } = nodeOf(config);
    const segment = namespace.slice(namespace.lastIndexOf("|") + 1);
    if (segment && !this.keepsNamespaces)
      this.#names.set(segment, `${name}@${this.pass}.${step}${sent ? `#${sent}` : ""}`);
    return this.ofNamespace(executionOf(config).namespace);
  }

  /** The place of a namespace whose nodes have all started. */
  ofNamespace(namespace: string): string {
    return namespace.replace(/[^|]+/g, (segment) => this.#names.get(segment) ?? segment);
  }
}

/** Whether `place` is `outer`, or lies inside it. */
export function isWithin(place: string, outer: string): boolean {
  return place === outer || place.startsWith(`${outer}|`);
}

/** The node of the root graph that a place lies in. */
export function rootOf(place: string): string {
  return place.split("|", 1)[0] ?? "";
}
