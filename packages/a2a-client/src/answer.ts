import type { Artifact, Part as SdkPart } from "@a2a-js/sdk";
import type { Part } from "@bradk/core";
import { MAX_MESSAGE_BYTES } from "@bradk/core/spi";
import { isAdkNote } from "./adk.js";
import type { A2AArtifact } from "./connection.js";
import { tooLarge } from "./http.js";
import { decodePart, JSON_TYPE } from "./parts.js";

/** What holding an artifact or a part costs besides its content, so that empty ones cannot be sent without end. */
const OVERHEAD = 64;

/** Another agent's parts as ours, without any that are empty or malformed. */
export function readParts(parts: readonly SdkPart[] = []): Part[] {
  const decoded = parts.filter(({ content, mediaType }) => content || mediaType === JSON_TYPE).map(decodePart);
  return decoded.filter((part) => part.kind !== "text" || typeof part.text === "string");
}

/** How the text parts of one artifact relate: pieces of one text, texts of their own, or either. */
type Seams = "chunks" | "separate" | "unknown";

/** What goes between two text parts. A stored artifact may be chunks, so there only whole sentences are kept apart. */
function seam(before: string, after: string, seams: Seams): string {
  if (seams === "chunks" || !/\S/.test(before.slice(-1)) || !/^\S/.test(after)) return "";
  const areSentences = /[.!?]$/.test(before.slice(-1)) && before.includes(" ") && /^\p{Lu}\S*\s/u.test(after);
  return seams === "separate" || areSentences ? "\n" : "";
}

/** A task's artifacts, put together from their chunks. */
export class Answer {
  readonly #artifacts = new Map<string, A2AArtifact & { size: number }>();
  #size = 0;
  #lastId: string | undefined;

  get artifacts(): A2AArtifact[] {
    return Array.from(this.#artifacts.values(), ({ id, text, parts }) => ({ id, text, parts: [...parts] }));
  }

  /** Each artifact's text, one to a line. */
  get text(): string {
    return [...this.#artifacts.values()].flatMap(({ text }) => text || []).join("\n");
  }

  /** Returns the text that this adds at the very end of the answer, or undefined if it changes it in another way. */
  add(artifact: Artifact, append: boolean): string | undefined {
    return this.#add(artifact, append, append ? "chunks" : "separate");
  }

  #add({ artifactId: id, parts }: Artifact, append: boolean, seams: Seams): string | undefined {
    const known = this.#artifacts.get(id);
    const extendsEnd = append && id === this.#lastId && Boolean(known?.text);
    const artifact = append && known ? known : { id, text: "", parts: [], size: OVERHEAD + String(id).length };
    const partCount = artifact.parts.length;
    this.#size -= known?.size ?? 0;
    let added = "";
    let previous = "";
    for (const part of readParts(parts)) {
      if (isAdkNote(part)) continue;
      if (part.kind === "text") {
        added += seam(previous, part.text, seams) + part.text;
        previous = part.text || previous;
      } else artifact.parts.push(part);
      artifact.size += part.kind === "text" ? part.text.length : OVERHEAD + JSON.stringify(part).length;
    }
    this.#size += artifact.size;
    if (this.#size > MAX_MESSAGE_BYTES) throw tooLarge();
    artifact.text += added;
    if (!known) this.#lastId = id;
    this.#artifacts.set(id, artifact);
    return extendsEnd && artifact.parts.length === partCount ? added : undefined;
  }

  /** Takes a snapshot's artifacts in place of what was streamed. */
  replace(artifacts: readonly Artifact[]): void {
    this.#artifacts.clear();
    this.#size = 0;
    for (const artifact of artifacts) this.#add(artifact, true, "unknown");
  }
}
