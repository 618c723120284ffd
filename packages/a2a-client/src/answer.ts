import type { Artifact } from "@a2a-js/sdk";
import type { Part } from "@bradk/core";
import { MAX_BYTES, tooLarge } from "./http.js";
import { fromWireParts } from "./parts.js";

interface Piece {
  text: string;
  parts: Part[];
  size: number;
}

/** What holding a piece costs besides its content, so that empty ones cannot be sent without end. */
const OVERHEAD = 64;

/** A task's artifacts, put together from their chunks. */
export class Answer {
  readonly #pieces = new Map<string, Piece>();
  #size = 0;
  #lastId: string | undefined;

  get isEmpty(): boolean {
    return this.#pieces.size === 0;
  }

  /** Each artifact's text, one to a line. */
  get text(): string {
    return [...this.#pieces.values()].flatMap(({ text }) => text || []).join("\n");
  }

  /** The data and files. */
  get parts(): Part[] {
    return [...this.#pieces.values()].flatMap(({ parts }) => parts);
  }

  /** Returns the text that this adds at the very end of `text`, or undefined if it changes `text` in another way. */
  add({ artifactId, parts }: Artifact, append: boolean): string | undefined {
    const known = this.#pieces.get(artifactId);
    const extendsEnd = append && artifactId === this.#lastId && Boolean(known?.text);
    const piece = append && known ? known : { text: "", parts: [], size: 0 };
    this.#size -= known?.size ?? 0;
    piece.size ||= OVERHEAD + String(artifactId).length;
    let added = "";
    for (const part of fromWireParts(parts)) {
      if (part.kind === "text") added += part.text;
      else piece.parts.push(part);
      piece.size += part.kind === "text" ? part.text.length : OVERHEAD + JSON.stringify(part).length;
    }
    this.#size += piece.size;
    if (this.#size > MAX_BYTES) throw tooLarge();
    piece.text += added;
    if (!known) this.#lastId = artifactId;
    this.#pieces.set(artifactId, piece);
    return extendsEnd ? added : undefined;
  }

  /** Takes a snapshot's artifacts in place of what was streamed. A snapshot with none says nothing about them. */
  replace(artifacts: readonly Artifact[]): void {
    if (artifacts.length === 0) return;
    this.#pieces.clear();
    this.#size = 0;
    for (const artifact of artifacts) this.add(artifact, true);
  }
}
