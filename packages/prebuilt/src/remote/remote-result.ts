import type { RemoteResult } from "@bradk/core";

/** What a remote agent said, as text: its words, then its data as JSON, and its files by name. */
export function answerText({ content, parts = [] }: RemoteResult): string {
  const attached = parts.flatMap((part) => {
    if (part.kind === "data") return [JSON.stringify(part.data)];
    if (part.kind === "text") return [];
    return [`[File ${part.filename ?? part.mediaType ?? "with no name"}${part.url ? ` at ${part.url}` : ""}]`];
  });
  return [content, ...attached].filter(Boolean).join("\n");
}
