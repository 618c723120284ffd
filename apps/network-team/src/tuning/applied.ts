import { type BaseMessage, ToolMessage } from "@langchain/core/messages";
import { z } from "zod";
import { Applied } from "../network/cells.js";

/** What a result of `apply_change` says was done. After the approver's edit, that is not what was proposed. */
export function appliedIn(message: BaseMessage): Applied | undefined {
  // An MCP tool's structured content is a data part in its message's artifact.
  const artifact = ToolMessage.isInstance(message) ? message.artifact : undefined;
  return z.array(z.object({ data: Applied })).safeParse(artifact).data?.[0]?.data;
}

/** A change and its effect, in two sentences. */
export function describeChange({ setting, before, after }: Applied): string {
  const gain = `Its throughput went from ${before.throughput_mbps} to ${after.throughput_mbps} Mbps.`;
  return `I changed the ${setting} of ${after.cell} from ${before[setting]} to ${after[setting]}. ${gain}`;
}
