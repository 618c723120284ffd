import { AgentConfig, compileGraph } from "@bradk/core";
import { tool } from "@langchain/core/tools";
import { z } from "zod";

export { eventually, serve, serveAbove } from "../../durability/test/organisation.js";
export { DURABLE, needs, test } from "../../durability/test/with-rig.js";

export const MEMORY = { type: "memory" };
export const thread = { threadId: "t" };
export const data = (value) => [{ kind: "data", data: value }];

export const runnerOf = (graph, settings = {}) =>
  compileGraph(graph, { config: AgentConfig.from(settings, { env: {} }) });

/** A tool that takes `{ cell }`. */
export const cellTool = (name, work) => tool(work, { name, description: name, schema: z.object({ cell: z.int() }) });

/** The text of every row of every table. */
export async function everythingIn(rig, place) {
  const tables = await rig.sql(
    place,
    place.type === "sqlite"
      ? "SELECT name FROM sqlite_master WHERE type = 'table'"
      : `SELECT tablename AS name FROM pg_tables WHERE schemaname = '${place.schema}'`,
  );
  const texts = [];
  for (const { name } of tables) {
    for (const row of await rig.sql(place, `SELECT * FROM ${name}`))
      texts.push(...Object.values(row).map((value) => (value instanceof ArrayBuffer ? Buffer.from(value) : value)));
  }
  return texts.map((value) => (value?.constructor === Object ? JSON.stringify(value) : String(value))).join("\n");
}
