import type { FilePart, RemoteResult } from "@bradk/core";

/** What a remote agent said, as text: its words, its data as JSON, and what `takeFile` makes of each file. */
export function answerText(
  { content, parts = [], note }: RemoteResult & { note?: string },
  takeFile: (file: FilePart) => string,
): string {
  const attached = parts.flatMap((part) => {
    if (part.kind === "text") return [];
    return part.kind === "data" ? JSON.stringify(part.data) : takeFile(part);
  });
  return [content, ...attached, note].filter(Boolean).join("\n");
}
