import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { decodeText, messageOf } from "@bradk/core/spi";
import { exactJson } from "../exact-json.js";
import { invalidInput } from "../invalid-input.js";

/** The value of `--data`: JSON, or `@FILE` for a file of it, or `@-` for standard input. */
export async function readData(given: string): Promise<unknown> {
  if (!given.startsWith("@")) return exactJson("--data", given);
  const path = given.slice(1);
  const bytes = await (path === "-" ? buffer(process.stdin) : readFile(path)).catch((cause) => {
    throw invalidInput(`The file of --data cannot be read (${messageOf(cause)}).`);
  });
  const text = decodeText(bytes);
  if (text === undefined) throw invalidInput("The file of --data is not text. Save it as UTF-8.");
  return exactJson(path === "-" ? "The input" : path, text);
}
