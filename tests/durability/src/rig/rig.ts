import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AgentApplication, type AgentApplicationOptions } from "@bradk/a2a-server";
import type { Logger } from "@bradk/core";
import type { Store, StoredTask } from "@bradk/core/spi";
import { TestClient } from "@bradk/testing";
import Libsql from "libsql";
import pg from "pg";
import { AgentProcess } from "./agent-process.js";
import { type AgentSpec, optionsOf, type Place, storeAt } from "./agent-spec.js";
import { Balancer } from "./balancer.js";
import { Cable } from "./cable.js";
import { World } from "./world.js";

/** Never DATABASE_URL, which may be a real one. */
export const DATABASE_URL = process.env.BRADK_TEST_DATABASE_URL ?? "";

/** Short, so that tests need not wait for the default. */
export const TAKEOVER_MS = 2000;

export const silent: Logger = { debug() {}, info() {}, warn() {}, error() {}, child: () => silent };

/** Starts what a test needs, all on loopback and in throwaway places, and removes it again. */
export class Rig {
  readonly world = new World();
  readonly folder = mkdtempSync(join(tmpdir(), "bradk-durability-"));
  readonly #cleanups: (() => unknown)[] = [() => rmSync(this.folder, { recursive: true }), () => this.world.close()];

  static async start(): Promise<Rig> {
    const rig = new Rig();
    await rig.world.start();
    return rig;
  }

  async close(): Promise<void> {
    for (const cleanup of this.#cleanups.splice(0).reverse()) await cleanup();
  }

  /** Adds to what `close` does, last first. */
  defer(cleanup: () => unknown): void {
    this.#cleanups.push(cleanup);
  }

  place(type: Place["type"]): Place {
    const name = `bradk_test_${randomBytes(6).toString("hex")}`;
    if (type === "memory") return { type };
    if (type === "sqlite") return { type, path: join(this.folder, name, "agent.db") };
    const place = { type, url: DATABASE_URL, schema: name, poolSize: 4, takeoverMs: TAKEOVER_MS };
    this.defer(() => this.sql(place, `DROP SCHEMA IF EXISTS ${name} CASCADE`));
    return place;
  }

  /** Runs a statement on a place's tables, behind the store's back. */
  async sql(place: Place, statement: string): Promise<unknown[]> {
    if (place.type === "sqlite") {
      const db = new Libsql(place.path);
      const rows = db.prepare(statement).all();
      db.close();
      return rows;
    }
    const client = new pg.Client(DATABASE_URL);
    await client.connect();
    try {
      if (place.type === "postgres") await client.query(`SET search_path = ${place.schema}`);
      return (await client.query(statement)).rows;
    } finally {
      await client.end();
    }
  }

  async store<Task extends StoredTask>(place: Place): Promise<Store<Task>> {
    const store = storeAt<Task>(place);
    await store.open({ logger: silent });
    this.defer(() => store.close());
    return store;
  }

  /** A replica in this process. */
  async serve(
    place: Place,
    spec: Partial<AgentSpec> = {},
    options: Partial<AgentApplicationOptions> & { exposeMcp?: boolean } = {},
  ) {
    const application = new AgentApplication({ ...optionsOf(this.#spec(place, spec)), ...options });
    const agent = await application.listen({ port: 0, mcpPort: 0, exposeMcp: options.exposeMcp });
    this.defer(() => agent.close());
    return { ...agent, client: new TestClient(agent.url) };
  }

  /** A replica that can be killed. */
  async spawn(place: Place, spec: Partial<AgentSpec> = {}) {
    const agent = await AgentProcess.start(this.#spec(place, { replica: "child", ...spec }));
    this.defer(() => agent.kill());
    const url = await agent.ready;
    return Object.assign(agent, { url, client: new TestClient(url) });
  }

  async balancer(...targets: string[]): Promise<Balancer> {
    const balancer = await new Balancer(targets).start();
    this.defer(() => balancer.close());
    return balancer;
  }

  async cable(): Promise<Cable> {
    const cable = await new Cable(new URL(DATABASE_URL)).start();
    this.defer(() => cable.close());
    return cable;
  }

  #spec(place: Place, { config, ...spec }: Partial<AgentSpec>): AgentSpec {
    const role = spec.worker ? "supervisor" : "worker";
    return {
      role,
      replica: "local",
      world: this.world.url,
      place,
      config: { limits: { shutdownTimeout: 0 }, ...config },
      ...spec,
    };
  }
}
