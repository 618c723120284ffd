import { createHash } from "node:crypto";

export const KB = 1000;
export const MB = 1000 * KB;

/** Random bytes that are the same for the same seed, so that a store can neither compress nor share two seeds' bytes. */
export const randomBytes = (seed, length) => createHash("shake256", { outputLength: length }).update(seed).digest();

/** The same, as `length` characters of base64. */
export const randomText = (seed, length) =>
  randomBytes(seed, Math.ceil(length * 0.75))
    .toString("base64")
    .slice(0, length);

/** What an agent answers to show that it still holds all of a text. */
export const digest = (text) => createHash("sha256").update(text).digest("hex");

/** What the loop adds at a step. */
export const pieceAt = (step) => randomText(`step ${step}`, 20 * KB);
