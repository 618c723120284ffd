/** How many of the last characters decide whether a chunk ends. */
const WINDOW = 32;

/**
 * Cuts a text into chunks of about `2 ** bits` characters. Where a chunk ends depends on the text just before, so the
 * chunks that an edit has not touched stay as they were, even if they have moved.
 */
export function* chunksOf(text: string, bits: number): Generator<string> {
  const least = 2 ** (bits - 1);
  for (let start = 0, end = 0; start < text.length; start = end) {
    const last = Math.min(start + 6 * least, text.length);
    let hash = 0;
    for (end = Math.min(start + least - WINDOW, last); end < last; end++) {
      if (end >= start + least && hash >>> (33 - bits) === 0) break;
      hash = ((hash << 1) + Math.imul(text.charCodeAt(end) + 1, 0x9e3779b1)) | 0;
    }
    yield text.slice(start, end);
  }
}
