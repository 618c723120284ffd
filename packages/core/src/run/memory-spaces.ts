import { digest } from "../digest.js";
import { LongTermMemory, type MemorySpace } from "../memory/long-term-memory.js";
import type { Run } from "./run.js";
import type { Task } from "./task.js";

/** Names the long-term memory of a task's caller. An agent has one for each of its own callers. Strangers who share an owner have one for each conversation. */
export const memoryKeyOf = ({ owner, onBehalfOf, byIdOnly, contextId }: Task): string =>
  digest("caller", owner, onBehalfOf?.key ?? (byIdOnly ? [contextId] : undefined));

function memoryIn({ job, agent }: Run, space: MemorySpace): LongTermMemory {
  return new LongTermMemory(job.items, space, (agent.settings.persistence.memoryRetention ?? Infinity) * 1000);
}

/** The memory that only this caller's tasks see. */
export function callerMemory(run: Run): LongTermMemory {
  const { task } = run;
  return memoryIn(run, { space: memoryKeyOf(task), owner: task.owner, person: task.onBehalfOf?.name });
}

const AGENT_SPACE = { space: digest("agent") };

/** The memory that all of the agent's tasks see. */
export const agentMemory = (run: Run): LongTermMemory => memoryIn(run, AGENT_SPACE);
