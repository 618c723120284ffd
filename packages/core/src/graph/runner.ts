import { randomUUID } from "node:crypto";
import { EventEmitter, on } from "node:events";
import { digest } from "../digest.js";
import { type AgentInput, type Part, toInput } from "../parts.js";
import type { AgentConfig } from "../remote/agent-config.js";
import { createEngine, type Engine } from "../run/engine.js";
import type { LiveEvent, RunEvent, RunResult } from "../run/events.js";
import type { Caller } from "../run/job.js";
import { LocalThreads } from "../run/local-threads.js";
import type { Program } from "../run/program.js";

/** Options of one run. */
export interface RunOptions {
  /**
   * The conversation. Its runs take turns, remember each other when checkpoints are on, and a message to one that is
   * waiting is the reply. Without it the run stands alone.
   */
  threadId?: string;
  /** Cancels the run. */
  signal?: AbortSignal;
  /** What nodes and tools see as `currentRun().caller`. */
  caller?: Caller;
}

const ENGINE = Symbol.for("bradk.engine");

/** The engine inside a runner. */
export function engineOf(runner: Runner): Engine {
  return Reflect.get(runner, ENGINE);
}

/** Runs a compiled graph in this process, any number of times at once. `compile()` returns one. */
export class Runner {
  readonly #program: Program;
  readonly #config: AgentConfig;
  readonly #threads: LocalThreads;

  /** @internal */
  constructor(program: Program, config: AgentConfig, name = "agent") {
    const engine = createEngine(program, config, name);
    this.#program = program;
    this.#config = config;
    this.#threads = new LocalThreads(engine, config);
    Object.defineProperty(this, ENGINE, { value: engine });
  }

  /** Runs to the end or to a question. A failure is a result too, so this does not reject. */
  run(input: string | Part[] | AgentInput, options: RunOptions = {}): Promise<RunResult> {
    return this.#run(toInput(input), options);
  }

  /** Yields progress as it happens, then exactly one result. Leaving the loop early cancels the run. */
  async *stream(input: string | Part[] | AgentInput, options: RunOptions = {}): AsyncGenerator<RunEvent, void> {
    const emitter = new EventEmitter();
    const events = on(emitter, "event");
    const cancel = new AbortController();
    const onAbort = () => cancel.abort(options.signal?.reason);
    if (options.signal?.aborted) onAbort();
    options.signal?.addEventListener("abort", onAbort);
    this.#run(toInput(input), { ...options, signal: cancel.signal }, (event) => emitter.emit("event", event)).then(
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

  /** The graph as a Mermaid flowchart. */
  async drawMermaid(): Promise<string> {
    // CompiledLangGraph leaves the type of the config open, and none is needed.
    return (await this.#program.graph.getGraphAsync({} as never)).drawMermaid();
  }

  #run(input: AgentInput, options: RunOptions, onEvent?: (event: LiveEvent) => void): Promise<RunResult> {
    const { threadId, signal, caller } = options;
    const live = onEvent !== undefined;
    const job = {
      input,
      contextId: threadId ?? randomUUID(),
      // Two callers may use one id.
      threadId: caller && threadId !== undefined ? digest(caller.name, threadId) : undefined,
      signal,
      caller,
      logger: this.#config.logger,
    };
    return this.#threads.run(
      { ...job, liveTokens: live, traceNodes: live, onEvent: onEvent ?? (() => {}) },
      threadId !== undefined,
    );
  }
}
