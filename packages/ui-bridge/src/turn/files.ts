import { BradkError, type FilePart } from "@bradk/core";

const UNKNOWN_TYPE = "application/octet-stream";

/** The file at a URL. A `data:` URL becomes its bytes, and any other is passed on unread. */
export async function fileAt(url: string, mediaType: string | undefined, filename?: string): Promise<FilePart> {
  if (!/^data:/i.test(url)) return { kind: "file", url, mediaType: mediaType || undefined, filename };
  // For this scheme `fetch` only decodes.
  const response = await fetch(url).catch(() => {
    throw new BradkError("invalid_input", "A file's data: URL cannot be decoded.");
  });
  const bytes = Buffer.from(await response.arrayBuffer()).toString("base64");
  return { kind: "file", bytes, mediaType: mediaType || (response.headers.get("content-type") ?? undefined), filename };
}

/** A file as a browser takes it. */
export function linkTo({ bytes = "", url, mediaType = UNKNOWN_TYPE, filename }: FilePart) {
  // A comma would end the type early, and `#` the URL.
  const type = /[,#]/.test(mediaType) ? UNKNOWN_TYPE : mediaType;
  return { url: url ?? `data:${type};base64,${Buffer.from(bytes, "base64").toString("base64")}`, mediaType, filename };
}
