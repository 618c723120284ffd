// The tokens that a team keeps in its .env.
import { spawnSync } from "node:child_process";
import { chmodSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { newTokens, readTeam, type Team, teamVariable } from "@bradk/a2a-server/team";
import type { Environment } from "@bradk/core";
import { messageOf } from "@bradk/core/spi";
import { openEditable, withLines } from "../editable-file.js";
import { invalidInput } from "../invalid-input.js";
import { printable } from "../terminal.js";
import { envFileOf, teamEnvironment } from "./team-environment.js";

function append(path: string, lines: string[], mode?: number): void {
  const file = openEditable(path);
  try {
    // A write gives its mode only to a new file, and a copy of .env.example is anyone's to read.
    if (mode && file.bytes && statSync(path).mode & 0o077) chmodSync(path, mode);
    writeFileSync(path, file.encode(withLines(file, lines)).subarray(file.bytes?.length), { flag: "a", mode });
  } catch (cause) {
    throw invalidInput(`${path} cannot be written (${messageOf(cause)}). Set the team's tokens in the environment.`);
  }
}

function keepOutOfGit(team: Team): void {
  const git = (...args: string[]) => spawnSync("git", args, { cwd: team.directory, stdio: "ignore" }).status === 0;
  if (git("check-ignore", "--quiet", ".env")) return;
  if (git("ls-files", "--error-unmatch", ".env")) {
    throw invalidInput(`git tracks ${envFileOf(team)}, so no token is written to it. Run: git rm --cached .env`);
  }
  const ignoreFile = join(team.directory, ".gitignore");
  const lastRule = openEditable(ignoreFile)
    .text.match(/^!?\/?\.env$/gm)
    ?.at(-1);
  if (!lastRule || lastRule.startsWith("!")) append(ignoreFile, [".env"]);
}

/** The team's environment, after a token has been added to .env for each that is not set. */
export async function withSavedTokens(team: Team): Promise<Environment> {
  const env = await teamEnvironment(team);
  const tokens = Object.entries(newTokens(team, env));
  if (tokens.length === 0) return env;
  keepOutOfGit(team);
  const lines = tokens.map((entry) => entry.join("="));
  append(envFileOf(team), lines, 0o600);
  console.error(printable(`Wrote ${tokens.map(([variable]) => variable).join(", ")} to ${envFileOf(team)}.`));
  return teamEnvironment(team);
}

/** The token of one of the callers of the team in `directory`, for `--as`. */
export async function callerToken(directory: string, caller: string): Promise<string> {
  const team = await readTeam(directory);
  if (!team)
    throw invalidInput("--as names a caller of a team.yaml. Run this in the team's folder, or give --team DIR.");
  if (!Object.hasOwn(team.callers, caller)) {
    throw invalidInput(
      `The team has no caller "${caller}". It has: ${Object.keys(team.callers).join(", ") || "none"}.`,
    );
  }
  const variable = teamVariable(team, caller, "TOKEN");
  const token = (await teamEnvironment(team))[variable]?.trim();
  if (token) return token;
  throw invalidInput(
    `${variable} is not set, here or in ${envFileOf(team)}. bradk start and bradk dev write it there.`,
  );
}
