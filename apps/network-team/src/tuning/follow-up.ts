import { type AgentConfig, currentRun, sleep, step } from "@bradk/core";
import type { Applied } from "../network/cells.js";
import { networkTool, readKpis } from "../network/tools.js";
import { appliedIn, describeChange } from "./applied.js";

/** Lets a change settle, measures the cell again, and proposes a rollback if it got worse. Returns what happened. */
export async function followUp(config: AgentConfig, { setting, before }: Applied, waitMs: number): Promise<string> {
  const { cell, throughput_mbps: was } = before;
  await sleep(waitMs);
  // The node runs again after each pause. As a step, the reading stays the one that led to the question.
  const [kpis] = await step("measure", () => readKpis(config, cell));
  const now = kpis?.throughput_mbps ?? 0;
  if (now >= was) return `I checked ${cell} again, and it holds at ${now} Mbps.`;

  const fall = `I checked ${cell} again, and it has fallen from ${was} to ${now} Mbps`;
  currentRun()?.status(`${fall}. Proposing a rollback…`);
  const tool = await networkTool(config, "apply_change");
  const args = { cell, setting, value: before[setting] };
  const result = await tool.invoke({ type: "tool_call", id: "rollback", name: tool.name, args });
  const undone = appliedIn(result);
  return `${fall}, so I proposed a rollback. ${undone ? describeChange(undone) : result.text}`;
}
