import type { Message } from "@a2a-js/sdk";
import type { TaskService } from "@bradk/core/runtime";
import type { A2ACall } from "./call.js";

/**
 * Whether a 1.0 message looks like the Python kit's. Its caller hangs up at the first artifact event and takes that for
 * the whole answer, so it must not get chunks. It does not name itself, but it keeps httpx's default User-Agent and
 * brings a contextId of its own. Other httpx callers start with none, and so have had chunks in their conversation.
 */
export async function isFromPythonKit(service: TaskService, call: A2ACall, message?: Message): Promise<boolean> {
  if (!call.userAgent?.startsWith("python-httpx/") || !message?.contextId) return false;
  // The caller is shown nothing of this list.
  const { tasks } = await service.list({ ...call.sender, byIdOnly: false }, { contextId: message.contextId, limit: 1 });
  return !tasks[0]?.liveTokens;
}
