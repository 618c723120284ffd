import { EventEmitter, on } from "node:events";
import { type AgentInput, type Part, toInput } from "../parts.js";
import type { AgentConfig } from "../remote/agent-config.js";
import { remoteTasksOf } from "../remote/remote-tasks.js";
import { Engine } from "../run/engine.js";
import type { RunEvent, RunResult } from "../run/events.js";
import type { Program } from "../run/program.js";
import { InProcessTasks, type RunOptions } from "../runtime/in-process-tasks.js";

const ENGINE = Symbol.for("bradk.engine");

/** The engine inside a runner. */
export function engineOf(runner: Runner): Engine {
  return Reflect.get(runner, ENGINE);
}

/** Runs a compiled graph in this process, any number of times at once. `compile()` returns one. */
export class Runner {
  readonly #tasks: InProcessTasks;

  /** @internal */
  constructor(program: Program, config: AgentConfig, name = "agent") {
    const engine = new Engine(program, config, name);
    const remote = remoteTasksOf(config);
    this.#tasks = new InProcessTasks({
      engine,
      // One try each, since nothing here is swept.
      remote: { ...remote, cancel: async (...args) => ({ ...(await remote.cancel(...args)), remoteTasks: {} }) },
      settings: config.settings,
      logger: config.logger,
    });
    Object.defineProperty(this, ENGINE, { value: engine });
  }

  /** Runs to the end or to a question. A failure is a result too, so this does not reject. */
  run(input: string | Part[] | AgentInput, options: RunOptions = {}): Promise<RunResult> {
    return this.#tasks.run(toInput(input), options);
  }

  /** Yields progress as it happens, then exactly one result. Leaving the loop early cancels the run. */
  async *stream(input: string | Part[] | AgentInput, options: RunOptions = {}): AsyncGenerator<RunEvent, void> {
    const emitter = new EventEmitter();
    const events = on(emitter, "event");
    const cancel = new AbortController();
    const onAbort = () => cancel.abort(options.signal?.reason);
    if (options.signal?.aborted) onAbort();
    options.signal?.addEventListener("abort", onAbort);
    this.#tasks
      .run(toInput(input), { ...options, signal: cancel.signal }, (event) => emitter.emit("event", event))
      .then(
        (result) => emitter.emit("event", { type: "result", result }),
        (error) => emitter.listenerCount("error") > 0 && emitter.emit("error", error),
      );
    try {
      for await (const [event] of events) {
        yield event;
        if (event.type === "result") return;
      }
    } finally {
      options.signal?.removeEventListener("abort", onAbort);
      cancel.abort();
    }
  }

  /** Sends an event to the open run of a conversation, for its `waitFor`. It rejects if there is none, or the event does not fit. */
  sendEvent(name: string, data: unknown, options: Pick<RunOptions, "caller"> & { threadId: string }): Promise<void> {
    return this.#tasks.sendEvent(name, data, options);
  }

  /** The graph as a Mermaid flowchart. */
  async drawMermaid(): Promise<string> {
    return (await engineOf(this).drawing()).mermaid;
  }
}
