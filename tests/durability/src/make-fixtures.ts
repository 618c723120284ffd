// Usage: pnpm --filter durability-tests fixtures NAME
// Writes fixtures/NAME.db and fixtures/NAME.sql. Add a pair when the stored format changes, and keep the old ones.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { Cluster, postgresProgram } from "./chaos/cluster.js";
import { DECADE, FIXTURE, FIXTURE_SCHEMA, fixturePath } from "./fixtures.js";
import type { Place } from "./rig/agent-spec.js";
import { Rig } from "./rig/rig.js";

async function fill(rig: Rig, place: Place): Promise<void> {
  const config = { limits: { questionTimeout: DECADE, shutdownTimeout: 0 } };
  const { client, close } = await rig.serve(place, { config });
  await client.send(FIXTURE.finished.message, { contextId: "finished", messageId: FIXTURE.finished.messageId });
  for (const message of FIXTURE.conversation) await client.send(message, { contextId: "conversation" });
  await client.send(FIXTURE.waiting, { contextId: "waiting" });
  const tool = rig.world.hold("running.worker.1");
  await client.send(FIXTURE.running, { contextId: "running", blocking: false });
  await tool.reached;
  await close();
}

const name = process.argv[2];
if (!name) throw new Error("Give the fixtures a name, such as format-2.");
const rig = await Rig.start();
try {
  const sqlite = rig.place("sqlite");
  await fill(rig, sqlite);
  await rig.sql(sqlite, `VACUUM INTO '${fixturePath(`${name}.db`).replaceAll("'", "''")}'`);

  const cluster = new Cluster();
  rig.defer(() => cluster.remove());
  await cluster.create();
  await fill(rig, { type: "postgres", url: cluster.url, schema: FIXTURE_SCHEMA });
  const flags = ["--schema", FIXTURE_SCHEMA, "--inserts", "--no-owner", "--no-privileges", cluster.url];
  const dump = execFileSync(postgresProgram("pg_dump"), flags, { encoding: "utf8" });
  // Without comments and psql's own commands, any client can run it.
  writeFileSync(fixturePath(`${name}.sql`), dump.replace(/^(--|\\(un)?restrict).*\n/gm, "").replace(/\n{3,}/g, "\n\n"));
} finally {
  await rig.close();
}
