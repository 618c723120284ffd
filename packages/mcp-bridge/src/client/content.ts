import { isDeepStrictEqual } from "node:util";
import type { Part } from "@bradk/core";
import { decodeText, isJsonObject, isTextType, jsonIn, quoteLargeIntegers } from "@bradk/core/spi";
import { z } from "zod";

const optionalText = z
  .string()
  .nullish()
  .transform((text) => text ?? undefined);

/** A resource's content, as `resources/read` and an embedded resource hold it. */
export const resourceContent = z.object({
  uri: z.string(),
  mimeType: optionalText,
  text: optionalText,
  blob: optionalText,
});

const knownBlock = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.enum(["image", "audio"]), data: z.string(), mimeType: optionalText }),
  z.object({ type: z.literal("resource"), resource: resourceContent }),
  z.object({
    type: z.literal("resource_link"),
    uri: z.string(),
    name: optionalText,
    description: optionalText,
    mimeType: optionalText,
  }),
]);

const annotated = z.object({ annotations: z.object({ audience: z.array(z.string()) }) });

/** A parsed block, and whom it is meant for. */
export type Block = z.output<typeof knownBlock> & { audience?: string[] };

/** A block of a result or prompt. One of a kind that MCP adds later is kept as its JSON. */
export const contentBlock = z.unknown().transform(
  (raw): Block => ({
    ...(knownBlock.safeParse(raw).data ?? { type: "text", text: JSON.stringify(raw) ?? "" }),
    audience: annotated.safeParse(raw).data?.annotations.audience,
  }),
);
const blocks = z.array(contentBlock);

/** The result of `tools/call`. */
export const toolResult = z.object({
  content: blocks.nullish().transform((blocks) => blocks ?? []),
  structuredContent: z.unknown().optional(),
  isError: z.boolean().nullish(),
  _meta: z.record(z.string(), z.unknown()).nullish(),
});

/** A parsed result of `tools/call`. */
export type ToolResult = z.output<typeof toolResult>;

/** A resource as a part: text where it is text, even if it came as a blob. */
export function resourcePart({ uri, mimeType, text, blob = "" }: z.output<typeof resourceContent>): Part {
  const about = { mediaType: mimeType, metadata: { uri } };
  const readable = text ?? (isTextType(mimeType) ? decodeText(Buffer.from(blob, "base64"), mimeType) : undefined);
  return readable === undefined ? { kind: "file", bytes: blob, ...about } : { kind: "text", text: readable, ...about };
}

/** A block as a part. */
export function partOf(block: Block): Part {
  if (block.type === "text") return { kind: "text", text: block.text };
  if (block.type === "resource") return resourcePart(block.resource);
  if (block.type === "resource_link")
    return { kind: "file", url: block.uri, filename: block.name, mediaType: block.mimeType };
  return { kind: "file", bytes: block.data, mediaType: block.mimeType };
}

const binary = (mimeType: string | undefined, base64: string) =>
  `${mimeType ?? "unknown type"}, ${Buffer.byteLength(base64, "base64")} bytes, not shown`;

/** A block as text. Most providers take nothing else in a tool's result, and base64 only burns tokens. */
export function describe(block: Block): string {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link") {
    const about = [block.name, block.mimeType, block.description].filter(Boolean).join(", ");
    return `[Link to ${block.uri}${about && `: ${about}`}]`;
  }
  if (block.type !== "resource")
    return `[${block.type === "image" ? "Image" : "Audio"}: ${binary(block.mimeType, block.data)}]`;
  const { uri, mimeType, blob = "" } = block.resource;
  const part = resourcePart(block.resource);
  return part.kind === "text" ? `[Resource ${uri}]\n${part.text}` : `[Resource ${uri}: ${binary(mimeType, blob)}]`;
}

/** Whether the blocks say all that the structured content does: it is their JSON, or one field that wraps them. */
function repeats(content: Block[], structured: unknown): boolean {
  const texts = content.flatMap((block) => (block.type === "text" ? [block.text] : []));
  const values = texts.map((text) => jsonIn(quoteLargeIntegers(text), text));
  const fields = isJsonObject(structured) ? Object.values(structured) : [];
  const meanings = fields.length === 1 ? [structured, fields[0]] : [structured];
  // Python's SDK gives each item of a list a block of its own, and some servers wrap the blocks themselves.
  const forms = [...texts, ...values, ...(texts.length > 0 ? [texts, values, texts.join("\n")] : [])];
  const isBlocks = (value: unknown) => content.length > 0 && isDeepStrictEqual(blocks.safeParse(value).data, content);
  return meanings.some((meaning) => isBlocks(meaning) || forms.some((form) => isDeepStrictEqual(meaning, form)));
}

/** Whether a model may read a block. One that names no audience is for it. */
export const isForModel = ({ audience }: Block): boolean => !audience?.length || audience.includes("assistant");

/**
 * A whole result as the text that a model reads. It is never empty, which some providers refuse. `sent` has the names of
 * the blocks that went to the caller.
 */
export function resultText({ content, structuredContent, isError }: ToolResult, sent?: Map<Block, string>): string {
  const lineOf = (block: Block) => {
    const note = sent?.has(block) && `${sent.get(block)} goes to the user with your answer.`;
    if (!isForModel(block)) return note || "[A part for the user only, not shown]";
    return note ? `${describe(block)}\n${note}` : describe(block);
  };
  const lines = content.map(lineOf).filter((line) => line.trim());
  if (structuredContent != null && !repeats(content, structuredContent)) lines.push(JSON.stringify(structuredContent));
  return lines.join("\n") || (isError ? "The tool failed, and gave no reason." : "The tool ran, and returned nothing.");
}
