import {
  type FilePart,
  type RemoteAgent,
  RemoteAgentError,
  type RemoteCallOptions,
  type RemoteResult,
} from "@bradk/core";
import { refusesFiles, takesPart } from "@bradk/core/calls";

/**
 * Sends text, with files that nobody has asked to send. Cards often list less than their agents take, so all are
 * offered first. An agent that refuses them gets those that its card lists, or else none, and is told what is missing.
 */
export async function callWithFiles(
  agent: RemoteAgent,
  text: string,
  files: FilePart[],
  options?: RemoteCallOptions,
): Promise<RemoteResult & { note?: string }> {
  for (let sent = files; ; ) {
    const missing = files.filter((file) => !sent.includes(file)).map(({ filename }) => filename || "file");
    const note = missing.length > 0 ? `[Not sent, since ${agent.name} refused it: ${missing.join(", ")}]` : undefined;
    try {
      return {
        ...(await agent.call([{ kind: "text", text: note ? `${text}\n${note}` : text }, ...sent], options)),
        note,
      };
    } catch (error) {
      if (sent.length === 0 || !(error instanceof RemoteAgentError && refusesFiles(error.result))) throw error;
      const modes = agent.card?.defaultInputModes;
      const listed = sent.filter((file) => Array.isArray(modes) && takesPart(modes.map(String), file));
      sent = listed.length < sent.length ? listed : [];
    }
  }
}
