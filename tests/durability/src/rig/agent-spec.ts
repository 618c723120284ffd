import type { AgentApplicationOptions } from "@bradk/a2a-server";
import { MemoryStore, type Store, type StoredTask } from "@bradk/core/spi";
import { PostgresStore, type PostgresStoreOptions } from "@bradk/store-postgres";
import { SqliteStore } from "@bradk/store-sqlite";
import { z } from "zod";
import { type Member, resultsIn, TeamGraph } from "./team.js";
import { tell } from "./world.js";

/** Where an agent's tasks are kept. */
export type Place =
  { type: "memory" } | { type: "sqlite"; path: string } | ({ type: "postgres" } & PostgresStoreOptions);

/** One replica, as JSON, so that it can be served in this process or in another. */
export interface AgentSpec extends Member {
  place: Place;
  /** The worker's address, for a supervisor. */
  worker?: string;
  /** More of config.yaml. */
  config?: object;
  logLevel?: string;
  /** For the chaos script: tells the world of each lease. With `recovery` off, a task that was cut short never goes on. */
  audit?: { recovery: boolean };
}

export function storeAt<Task extends StoredTask>(place: Place): Store<Task> {
  if (place.type === "memory") return new MemoryStore();
  return place.type === "sqlite" ? new SqliteStore(place) : new PostgresStore(place);
}

export function optionsOf(spec: AgentSpec): AgentApplicationOptions {
  const remoteAgents = spec.worker ? [{ name: "worker", url: spec.worker }] : [];
  return {
    graph: new TeamGraph(spec),
    card: { name: spec.role, description: `The ${spec.role} of the durability tests.` },
    config: { checkpoints: true, remoteAgents, ...spec.config },
    env: { LOG_LEVEL: spec.logLevel ?? "silent", HOST: "127.0.0.1", URL: "http://127.0.0.1" },
    store: audited(storeAt(spec.place), spec),
  };
}

const waits = z.array(z.object({ until: z.number().optional() }));
const paused = z.object({ pause: z.object({ waits: waits.optional() }).optional() });

function audited(store: Store, { audit, world, replica }: AgentSpec): Store {
  if (!audit) return store;
  const work = store.work.bind(store);
  store.work = (handler, options) =>
    work(async (lease) => {
      const { task, steps } = lease;
      const recovered = "attempts" in task && Number(task.attempts) > 0;
      const recorded = [...steps.values()].flatMap(resultsIn);
      const deadlines = paused.parse(task).pause?.waits?.flatMap(({ until }) => until ?? []);
      await tell(world, { kind: "lease", replica, taskId: task.id, recovered, recorded, deadlines });
      if (recovered && !audit.recovery) await new Promise(() => {});
      await handler(lease);
    }, options);
  return store;
}
