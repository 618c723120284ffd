import { SCHEMA_REPORT_VARIABLE, type SchemaReport } from "@bradk/a2a-server/startup";
import { messageOf } from "@bradk/core/spi";
import type { Finding } from "./finding.js";
import { type AgentProcess, projectReport } from "./project-report.js";

const TIMEOUT_MS = 60_000;

function findingOf({ agent, card, misfits }: SchemaReport[number]): Finding {
  const check = `schemas of "${agent}"`;
  const fix = "Bring the schemas that this agent's code gives for it up to date, or deploy the worker that fits them.";
  if (misfits.length > 0) return { check, status: "fail", message: [...misfits, fix].join("\n") };
  if (card === "unread") return { check, status: "skipped", message: "Its card could not be read." };
  if (card === "whole") return { check, status: "ok", message: "What it publishes fits this agent's code." };
  return {
    check,
    status: "warn",
    message: "Its card lacks a schema that this agent's code has, so only a call can tell.",
  };
}

/** Has the project's own code say whether its typed workers still publish schemas that fit. */
export async function checkSchemas(agent: () => AgentProcess): Promise<Finding[]> {
  const ask = async () => projectReport<SchemaReport>(agent(), SCHEMA_REPORT_VARIABLE, TIMEOUT_MS);
  const { report, printed } = await ask().catch((error) => ({ report: undefined, printed: messageOf(error) }));
  const message = `The project's code did not get as far as its graph:\n${printed}`;
  return report?.map(findingOf) ?? [{ check: "workers' schemas", status: "skipped", message }];
}
