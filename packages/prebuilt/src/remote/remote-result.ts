import { BradkError, type RemoteResult } from "@bradk/core";

const ENDINGS: Record<Exclude<RemoteResult["taskStatus"], "completed">, string> = {
  failed: "failed",
  rejected: "rejected the task",
  canceled: "canceled the task",
  unreachable: "is unreachable",
  "input-required": "needs an answer",
  "auth-required": "needs a credential",
};

/** Throws a `remote_error` that tells the endings apart, unless the remote task completed. */
export function requireCompleted(agent: string, { taskStatus, content }: RemoteResult): void {
  if (taskStatus === "completed") return;
  throw new BradkError("remote_error", `${agent} ${ENDINGS[taskStatus]}${content ? `: ${content}` : "."}`);
}

/** What a remote agent said, as text: its words, then its data as JSON, and its files by name. */
export function answerText({ content, parts = [] }: RemoteResult): string {
  const attached = parts.flatMap((part) => {
    if (part.kind === "data") return [JSON.stringify(part.data)];
    if (part.kind === "text") return [];
    return [`[File ${part.filename ?? part.mediaType ?? "with no name"}${part.url ? ` at ${part.url}` : ""}]`];
  });
  return [content, ...attached].filter(Boolean).join("\n");
}
