import {
  type AgentSchemas,
  type FilePart,
  type Part,
  type RemoteAgent,
  RemoteAgentError,
  type RemoteCallOptions,
  type RemoteResult,
  type TypedCallOptions,
} from "@bradk/core";
import { refusesFiles, takesPart } from "@bradk/core/calls";

type Result = RemoteResult & { data?: unknown };

/** What `config.remoteAgent` returns, with schemas or without. */
export interface AnyRemoteAgent extends Omit<RemoteAgent, "call">, AgentSchemas {
  call(message: unknown, options?: RemoteCallOptions & TypedCallOptions): Promise<Result>;
}

/** What an agent is asked: text, or the value of its input schema. */
export type Request = { text: string } | { data: unknown };

/** Sends a request with these files, and a note about those that are missing. */
export function callWith(
  agent: AnyRemoteAgent,
  request: Request,
  files: FilePart[],
  options?: RemoteCallOptions,
  note = "",
) {
  if ("text" in request)
    return agent.call([{ kind: "text", text: note ? `${request.text}\n${note}` : request.text }, ...files], options);
  const parts: Part[] = note ? [{ kind: "text", text: note }, ...files] : files;
  if (agent.inputSchema) return agent.call(request.data, { ...options, parts });
  return agent.call([{ kind: "data", data: request.data }, ...parts], options);
}

/**
 * Sends a request, with files that nobody has asked to send. Cards often list less than their agents take, so all are
 * offered first. An agent that refuses them gets those that its card lists, or else none, and is told what is missing.
 */
export async function callWithFiles(
  agent: AnyRemoteAgent,
  request: Request,
  files: FilePart[],
  options?: RemoteCallOptions,
): Promise<Result & { note?: string }> {
  for (let sent = files; ; ) {
    const missing = files.filter((file) => !sent.includes(file)).map(({ filename }) => filename || "file");
    const note = missing.length > 0 ? `[Not sent, since ${agent.name} refused it: ${missing.join(", ")}]` : undefined;
    try {
      return { ...(await callWith(agent, request, sent, options, note)), note };
    } catch (error) {
      if (sent.length === 0 || !(error instanceof RemoteAgentError && refusesFiles(error.result))) throw error;
      const modes = agent.card?.defaultInputModes;
      const listed = sent.filter((file) => Array.isArray(modes) && takesPart(modes.map(String), file));
      sent = listed.length < sent.length ? listed : [];
    }
  }
}
