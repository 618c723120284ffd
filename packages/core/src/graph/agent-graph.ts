import { invalidGraph } from "../errors.js";
import { AgentConfig } from "../remote/agent-config.js";
import type { AgentState } from "../state/agent-state.js";
import { boundBuilder } from "./bound-builder.js";
import type { GraphBuilder } from "./graph-builder.js";
import { prepareLibraries } from "./prepare-libraries.js";
import { Runner } from "./runner.js";
import { inSetupScope } from "./setup-scope.js";
import { stateProgram } from "./state-program.js";

/** Options of `compile` and `compileGraph`. */
export interface CompileOptions {
  /** The default is an empty config. */
  config?: AgentConfig;
  /** The name that this agent's usage is billed under. The default is "agent". */
  name?: string;
}

/**
 * An agent's logic. Give it a `state`, and add nodes and edges in `setup`; `AgentApplication` compiles it for you.
 *
 * @example
 * class EchoGraph extends AgentGraph<StateOf<typeof EchoState>> {
 *   readonly state = EchoState;
 *   setup() {
 *     this.graphBuilder.addNode("echo", ({ query }) => ({ reply: query })).addEdge(START, "echo").addEdge("echo", END);
 *   }
 * }
 */
export abstract class AgentGraph<S extends object, Node extends string = never> {
  abstract readonly state: AgentState<S>;
  #builder: GraphBuilder<S, Node> | undefined;
  #compiling: Promise<unknown> = Promise.resolve();

  /** Makes the clients and workflows, and adds the nodes and edges. Each `compile` calls it once. */
  abstract setup(config: AgentConfig): void | Promise<void>;

  /** Where `setup` adds nodes and edges. A method of this graph needs no `bind`. */
  protected get graphBuilder(): GraphBuilder<S, Node> {
    if (this.#builder) return this.#builder;
    throw invalidGraph("graphBuilder can be used only in setup(). Move the nodes and edges there.");
  }

  /** Sets the graph up and returns its runner. */
  compile({ config = AgentConfig.from({}), name }: CompileOptions = {}): Promise<Runner> {
    const compile = async () => {
      if (!this.state?.schema) {
        throw invalidGraph(`${this.constructor.name} has no state. Add: readonly state = MyState;`);
      }
      await prepareLibraries();
      const program = await stateProgram<S, Node>(this.state, async (builder) => {
        this.#builder = boundBuilder(builder, this);
        try {
          await inSetupScope(config, () => this.setup(config));
        } finally {
          this.#builder = undefined;
        }
      });
      return new Runner(program, config, name);
    };
    // One at a time, because `setup` reaches its builder through this object.
    const compiled = this.#compiling.then(compile, compile);
    this.#compiling = compiled;
    return compiled;
  }

  /** The graph as a Mermaid flowchart. */
  async drawMermaid(options?: CompileOptions): Promise<string> {
    return (await this.compile(options)).drawMermaid();
  }
}
