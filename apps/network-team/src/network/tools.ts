import { type AgentConfig, BradkError } from "@bradk/core";
import { Kpis } from "./cells.js";

/** One of the network's MCP tools, for an agent's own code to call. Its guard in config.yaml still holds. */
export async function networkTool(config: AgentConfig, name: "read_kpis" | "apply_change") {
  const tool = (await config.listTools("network")).find((each) => each.name === name);
  if (!tool) throw new BradkError("tool_error", `The network has no ${name} tool. Check NETWORK_URL.`);
  return tool;
}

/** The KPIs of one cell, or of "all". */
export async function readKpis(config: AgentConfig, cell: string): Promise<Kpis[]> {
  const tool = await networkTool(config, "read_kpis");
  return Kpis.array().parse(JSON.parse(await tool.invoke({ cell })));
}
