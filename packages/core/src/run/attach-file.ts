import { decodeText, isTextType } from "../data/decode-text.js";
import { digest } from "../digest.js";
import { BradkError } from "../errors.js";
import type { FilePart } from "../parts.js";
import { activeRun } from "./current-run.js";
import type { TaskFiles } from "./task-files.js";

/** A file that the code has made. Text is written as UTF-8. */
export interface NewFile {
  filename: string;
  mediaType: string;
  content: string | Uint8Array;
}

/** A model reads a text file up to this size, and is told only the name of a larger one. */
const MAX_SHOWN_BYTES = 32 * 1024;

/**
 * Sends a file to the caller with the task's answer, from a node or a tool. Returns what to tell a model: the name that
 * it can pass the file on by, and the text of a small text file. Code that runs again attaches its file once.
 *
 * @example tool(async () => attachFile({ filename: "plot.png", mediaType: "image/png", content: await draw() }), fields);
 */
export function attachFile(file: NewFile | FilePart): string {
  const part = partOf(file);
  const active = activeRun();
  if (!active) return describeFile(part);
  const { journal, files } = active.run;
  const place = journal.lastingPlaceOf(active.config);
  const id = digest(place, journal.nameOf(journal.nextKey(active.config, `file ${part.filename}`)));
  return describeFile(part, files.attach(id, part));
}

function partOf(file: NewFile | FilePart): FilePart {
  const { content, filename, mediaType, kind, bytes, url } = Object(file);
  if (typeof content === "string" || content instanceof Uint8Array)
    return { kind: "file", filename, mediaType, bytes: Buffer.from(content).toString("base64") };
  if (kind === "file" && typeof (bytes ?? url) === "string") return { ...file, kind };
  const form = "{ filename, mediaType, content }, whose content is text or bytes";
  throw new BradkError("invalid_graph", `attachFile() needs ${form}, or a file part.`);
}

/** A file as text for a model. */
export function describeFile({ bytes, url, mediaType, filename }: FilePart, name = filename || "file"): string {
  const label = `[File ${name}${url ? ` at ${url}` : ""}]`;
  if (bytes === undefined || !isTextType(mediaType)) return label;
  const size = Buffer.byteLength(bytes, "base64");
  if (size > MAX_SHOWN_BYTES) return `[File ${name}, ${size} bytes, too long to show]`;
  return [label, decodeText(Buffer.from(bytes, "base64"), mediaType)].filter(Boolean).join("\n");
}

/** The files of the running task. */
export const taskFiles = (): Pick<TaskFiles, "given" | "later" | "avoidNames"> | undefined => activeRun()?.run.files;

/** The files of the caller's last message that had any. A replay gets those that it got before. */
export async function callersFiles(): Promise<FilePart[]> {
  const active = activeRun();
  return active ? active.run.files.latest(active.run.journal.nextKey(active.config, "caller's files")) : [];
}
