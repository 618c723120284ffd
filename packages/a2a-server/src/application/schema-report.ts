import { compileGraph } from "@bradk/core";
import { expectedSchemas, workerMisfits } from "@bradk/core/runtime";
import { publishedSchemas } from "@bradk/core/spi";
import type { AgentApplicationOptions } from "./options.js";
import { checkCard, loadConfig } from "./project.js";

/** `bradk doctor` starts the project with this variable, which names the file for its `SchemaReport`. */
export const SCHEMA_REPORT_VARIABLE = "BRADK_SCHEMA_REPORT";

/** For each typed worker that the graph asks for as it is built: whether its card has the schemas, and how they differ. */
export type SchemaReport = { agent: string; card: "unread" | "incomplete" | "whole"; misfits: string[] }[];

/** Builds the graph, and holds each worker's card to what the graph expects of it. */
export async function schemaReportOf(options: AgentApplicationOptions): Promise<SchemaReport> {
  const config = await loadConfig(options);
  try {
    await compileGraph(options.graph, { config, name: (await checkCard(options, config)).name });
    const reports = expectedSchemas(config).map(async (expected): Promise<SchemaReport[number]> => {
      const { agent, sends, takes } = expected;
      // One that is down has a finding of its own.
      const [card] = Object.values(await config.listAgentCards(agent).catch(() => ({})));
      const published = publishedSchemas(card);
      if (!card || published.pending) return { agent, card: "unread", misfits: [] };
      const isWhole = (!sends || published.inputSchema) && (!takes || published.outputSchema);
      return { agent, card: isWhole ? "whole" : "incomplete", misfits: workerMisfits(expected, published) };
    });
    return await Promise.all(reports);
  } finally {
    await config.close();
  }
}
