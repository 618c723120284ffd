import type { ActivityEvent } from "@bradk/core";
import type { HealthBoard, RunListener, RuntimeListener, Task } from "@bradk/core/runtime";
import type { Store } from "@bradk/core/spi";
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { sharedQuery } from "./shared-query.js";

const SECONDS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900];
const STATES = "submitted working input-required auth-required completed failed rejected canceled".split(" ");
const MAX_LABEL_VALUES = 100;
const MAX_LABEL_CHARS = 128;
const STORE_TIMEOUT_MS = 2000;

/** Names may come from another server, so those past the limit share one series. */
function boundedLabel(): (name: string) => string {
  const seen = new Set<string>();
  return (name) => {
    const value = name.slice(0, MAX_LABEL_CHARS);
    if (seen.size < MAX_LABEL_VALUES) seen.add(value);
    return seen.has(value) ? value : "other";
  };
}

let processRegistry: Registry | undefined;

/** Node's own metrics. Their collectors cannot be stopped, so a process starts one set, and only once it is scraped. */
function processMetrics(): Promise<string> {
  if (!processRegistry) {
    processRegistry = new Registry();
    collectDefaultMetrics({ register: processRegistry });
  }
  return processRegistry.metrics();
}

/** The Prometheus metrics of one agent in this process. prom-client's global registry is left alone. */
export class Metrics implements RuntimeListener {
  readonly #registry = new Registry();
  readonly contentType: string = this.#registry.contentType;
  readonly #tasks = this.#counter("tasks_total", "Tasks that entered each state.", "state");
  readonly #open = this.#gauge("tasks_open", "Tasks that have not ended, over all replicas.", "state");
  readonly #queue = this.#gauge("queue_depth", "Tasks that wait to start, over all replicas.");
  readonly #storeUp = this.#gauge("store_up", "Whether the store answered this scrape.");
  readonly #dependencyUp = this.#gauge("dependency_up", "Whether a model, MCP server or agent works.", "kind", "name");
  readonly #latency = this.#seconds("task_duration", "From a message to the task's end or next question.", "state");
  readonly #firstToken = this.#seconds("time_to_first_token", "From a message to its first streamed token.");
  readonly #tokens = this.#counter("tokens_total", "Tokens of this agent's own model calls.", "model", "direction");
  readonly #calls = {
    model: this.#callMetrics("model", "model"),
    tool: this.#callMetrics("tool", "tool"),
    agent: this.#callMetrics("remote", "agent"),
  };
  #count: Store["count"] | undefined;

  constructor(private readonly health: HealthBoard) {
    // A series that is born at 1 shows no increase.
    for (const state of STATES) this.#tasks.inc({ state }, 0);
  }

  countTasksIn(store: Pick<Store, "count">): void {
    this.#count = sharedQuery(() => store.count(), STORE_TIMEOUT_MS);
  }

  stateChanged({ state }: Task): void {
    this.#tasks.inc({ state });
  }

  runStarted(task: Task): RunListener {
    const received = task.pause ? task.updatedAt : task.createdAt;
    const elapsed = () => Math.max(0, Date.now() - received) / 1000;
    const starts = new Map<string, number>();
    let answering = false;
    return {
      onEvent: (event) => {
        if (event.type === "token" && !answering) {
          answering = true;
          this.#firstToken.observe(elapsed());
        }
        if (!("phase" in event)) return;
        if (event.phase === "start") starts.set(event.id, event.at);
        else this.#ended(event, starts.get(event.id) ?? event.at);
      },
      onOutcome: ({ result }) => {
        if (result.error?.code !== "lease_lost") this.#latency.observe({ state: result.taskStatus }, elapsed());
      },
    };
  }

  /** The text of `/metrics`. Without an answer from the store, it leaves out only what the store knows. */
  async scrape(): Promise<string> {
    const [counts, dependencies] = await Promise.all([this.#count?.().catch(() => undefined), this.health.read()]);
    this.#dependencyUp.reset();
    for (const { kind, name, status } of dependencies) {
      if (status !== "unknown") this.#dependencyUp.set({ kind, name }, status === "up" ? 1 : 0);
    }
    this.#storeUp.set(counts ? 1 : 0);
    this.#open.reset();
    for (const [state, count] of Object.entries(counts ?? {})) this.#open.set({ state }, count);
    if (counts) this.#queue.set(counts.submitted);
    else this.#queue.remove();
    return (await Promise.all([this.#registry.metrics(), processMetrics()])).join("\n");
  }

  #ended({ type, name, at, error, paused, usage }: ActivityEvent, startedAt: number): void {
    // A call that paused starts again after the reply, and is counted then.
    if (type === "node" || paused) return;
    const { label, calls, errors, duration } = this.#calls[type];
    const labels = { [type]: label(name) };
    calls.inc(labels);
    errors.inc(labels, error === undefined ? 0 : 1);
    duration.observe(labels, (at - startedAt) / 1000);
    if (!usage) return;
    this.#tokens.inc({ ...labels, direction: "input" }, usage.inputTokens);
    this.#tokens.inc({ ...labels, direction: "output" }, usage.outputTokens);
  }

  #callMetrics(kind: string, labelName: string) {
    return {
      label: boundedLabel(),
      calls: this.#counter(`${kind}_calls_total`, `The ${kind} calls that have ended.`, labelName),
      errors: this.#counter(`${kind}_errors_total`, `The ${kind} calls that failed or were cut short.`, labelName),
      duration: this.#seconds(`${kind}_call_duration`, `How long ${kind} calls took.`, labelName),
    };
  }

  #counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name: `bradk_${name}`, help, labelNames, registers: [this.#registry] });
  }

  #gauge(name: string, help: string, ...labelNames: string[]): Gauge {
    return new Gauge({ name: `bradk_${name}`, help, labelNames, registers: [this.#registry] });
  }

  #seconds(name: string, help: string, ...labelNames: string[]): Histogram {
    const registers = [this.#registry];
    return new Histogram({ name: `bradk_${name}_seconds`, help, labelNames, buckets: SECONDS, registers });
  }
}
