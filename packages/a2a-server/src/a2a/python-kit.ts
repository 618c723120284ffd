import type { Message } from "@a2a-js/sdk";
import type { ServedAgent } from "../served-agent.js";
import { ownerOf } from "../tasks/admission.js";
import type { Call } from "./request-handler.js";

/**
 * Whether a 1.0 message looks like the Python kit's. Its caller hangs up at the first artifact event and takes that for
 * the whole answer, so it must not get chunks. It does not name itself, but it keeps httpx's default User-Agent and
 * brings a contextId of its own. Other httpx callers start with none, and so have had chunks in their conversation.
 */
export async function isFromPythonKit(agent: ServedAgent, call: Call, message?: Message): Promise<boolean> {
  if (!call.userAgent?.startsWith("python-httpx/") || !message?.contextId) return false;
  const { tasks } = await agent.tasks.book.store.list({
    owner: ownerOf(call.sender),
    contextId: message.contextId,
    limit: 1,
  });
  return !tasks[0]?.liveTokens;
}
