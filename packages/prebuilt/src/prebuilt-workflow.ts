import { currentRun } from "@bradk/core";
import { setupScope } from "@bradk/core/calls";
import { asCallableRunnable, type WorkflowRunnable } from "./workflow-runnable.js";

/**
 * A reusable node. One instance serves every task at once, so keep what belongs to a task in `run`'s own variables.
 *
 * @example
 * class Shout extends PrebuiltWorkflow<{ query: string; response: string }> {
 *   protected run({ query }: { query: string }) {
 *     this.status("Raising my voice…");
 *     return { response: query.toUpperCase() };
 *   }
 * }
 */
export abstract class PrebuiltWorkflow<S extends object> {
  #ready: Promise<void> | undefined;

  /** Makes clients and the like, once, before the first run. If it fails, so does compiling the graph. */
  protected setup(): void | Promise<void> {}

  /** Does the work, and returns the fields that it changes. */
  protected abstract run(state: S): Partial<S> | Promise<Partial<S>>;

  /** Tells the caller what is going on. */
  protected status(text: string): void {
    currentRun()?.status(text);
  }

  /** The workflow as a LangChain `Runnable`, which is also a function and a node for `graphBuilder.addNode`. */
  asRunnable(): WorkflowRunnable<S> {
    // Not in the constructor, where a subclass's own fields do not exist yet.
    this.#ready ??= (async () => this.setup())();
    const ready = this.#ready;
    ready.catch(() => {}); // reported by the compilation, or else by each run
    setupScope()?.waitFor(ready);
    return asCallableRunnable(this.constructor.name, async (state: S) => {
      await ready;
      return this.run(state);
    });
  }
}
