import { BradkError, type Environment } from "@bradk/core";
import { readTextFile } from "@bradk/core/runtime";
import { parse } from "dotenv";

/** The first line that sets nothing, which dotenv would pass over in silence. */
function strayLine(text: string): number | undefined {
  const blankedOut = (quoted: string) => quoted.replace(/[^\n]/g, "").replaceAll("\n", "\n#");
  const lines = text.replace(/(?<==[ \t]*)(?:"[^"]*"|'[^']*'|`[^`]*`)/g, blankedOut).split("\n");
  const fine = /^\s*(?:#.*|(?:export\s+)?[\w.-]+(?:\s*=\s*(?![\s"'`“‘])|\s*=\s*$|:\s+).*)?$/;
  const index = lines.findIndex((line) => !fine.test(line));
  return index < 0 ? undefined : index + 1;
}

/**
 * Reads a .env file as an agent's start does, and returns the environment with its values under it.
 * An empty value counts as unset. Without `given`, the values go into `process.env` too, where tools and providers look.
 */
export async function loadEnvironment(file = ".env", given?: Environment): Promise<Environment> {
  const text = (await readTextFile(file, "invalid_config")) ?? "";
  const line = strayLine(text);
  if (line)
    throw new BradkError(
      "invalid_config",
      `${file}:${line}: this line is not NAME=value, with straight quotes that close. Correct it, or start it with #.`,
    );
  const env = given ? { ...given } : process.env;
  for (const [name, value] of Object.entries(parse(text))) if (value && !env[name]) env[name] = value;
  return env;
}
