import { setTimeout as delay } from "node:timers/promises";
import { AgentProcess } from "../rig/agent-process.js";
import type { AgentSpec } from "../rig/agent-spec.js";
import { Balancer } from "../rig/balancer.js";

/** A replica that is serving. Each start has a name of its own. */
export interface Replica {
  name: string;
  agent: AgentProcess;
}

const RESTART_MS = 300;

/** Keeps some replicas of one agent running behind a balancer, as an orchestrator would. */
export class Fleet {
  readonly balancer = new Balancer([]);
  readonly serving = new Set<Replica>();
  onServing: (replica: Replica) => void = () => {};
  /** Called when a replica's process has ended. */
  onExit: (replica: Replica, served: boolean, end: number | string) => void = () => {};
  readonly #alive = new Set<AgentProcess>();
  #loops: Promise<void>[] = [];
  #starts = 0;
  #closed = false;

  constructor(private readonly spec: Omit<AgentSpec, "replica">) {}

  /** Its balancer has to be started first. */
  async start(size: number): Promise<void> {
    this.balancer.targets = Array(size).fill(undefined);
    this.#loops = this.balancer.targets.map((_target, slot) => this.#keepRunning(slot));
    const deadline = Date.now() + 120_000;
    while (this.serving.size < size) {
      if (Date.now() > deadline) throw new Error(`The ${this.spec.role} did not start.`);
      await delay(50);
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#alive].map((agent) => agent.kill()));
    await Promise.all(this.#loops);
    this.balancer.close();
  }

  async #keepRunning(slot: number): Promise<void> {
    while (!this.#closed) {
      const name = `${this.spec.role}-${++this.#starts}`;
      const agent = await AgentProcess.start({ ...this.spec, replica: name });
      const replica = { name, agent };
      this.#alive.add(agent);
      if (this.#closed) await agent.kill();
      // It exits if it cannot reach its database or its worker, and is started again.
      const url = await agent.ready.catch(() => undefined);
      this.balancer.targets[slot] = url;
      if (url) {
        this.serving.add(replica);
        this.onServing(replica);
      }
      const end = await agent.exited;
      this.balancer.targets[slot] = undefined;
      this.serving.delete(replica);
      this.#alive.delete(agent);
      this.onExit(replica, url !== undefined, end);
      await delay(RESTART_MS);
    }
  }
}
