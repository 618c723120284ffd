// Where an agent keeps its tasks when its config names no file.
import { accessSync, constants, existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { type AgentConfig, BradkError, type Logger } from "@bradk/core";
import { nearPath } from "@bradk/core/runtime";
import { digest, messageOf } from "@bradk/core/spi";

const SAFE_NAME = /^[\p{L}\p{N}][\p{L}\p{N} _.-]{0,49}$/u;
const WINDOWS_DEVICE = /^(con|prn|aux|nul|com\d|lpt\d) *(\.|$)/i;

/** The agent's name where any system takes that for a file's. Else its words, and a hash that keeps two names apart. */
function fileNameOf(agent: string): string {
  if (SAFE_NAME.test(agent) && !WINDOWS_DEVICE.test(agent)) return `${agent}.db`;
  const words = (agent.match(/[A-Za-z\d]+/g) ?? ["agent"]).join("-").slice(0, 40);
  return `${words}-${digest(agent).slice(0, 8)}.db`;
}

/**
 * The temporary folder of an agent that `bradk eval` has started. Such a copy must not take over, or add to, the tasks of
 * the real agent, nor do its scheduled work a second time.
 */
export function scratchOf({ env }: AgentConfig): string | undefined {
  return (env.BRADK_DEV === "1" && env.BRADK_SCRATCH?.trim()) || undefined;
}

/** `data/NAME.db` beside the config, or `NAME.db` in `BRADK_DATA_DIR`, which starts from the project's `directory`. */
export function dataFileOf(config: AgentConfig, agent: string, directory = "."): string {
  const given = scratchOf(config) ?? config.env.BRADK_DATA_DIR?.trim();
  return join(given ? resolve(directory, given) : join(config.directory, "data"), fileNameOf(agent));
}

/** The error for a data file that cannot be made or opened. */
export function cannotKeepTasks(file: string, cause: unknown): BradkError {
  const fix =
    "Make that folder writable, or set BRADK_DATA_DIR to one that is. " +
    "With persistence: { type: memory } in config.yaml, nothing is written, and tasks end with the process.";
  return new BradkError("store_unavailable", `Tasks cannot be kept in ${file} (${messageOf(cause)}). ${fix}`, {
    cause,
  });
}

/** Throws unless `file` can be written, or made. It creates nothing. */
export function checkDataFile(file: string): void {
  let folder = dirname(file);
  while (!existsSync(folder) && folder !== dirname(folder)) folder = dirname(folder);
  try {
    if (!statSync(folder).isDirectory()) throw new Error(`${folder} is not a folder`);
    for (const path of [folder, file].filter(existsSync)) accessSync(path, constants.W_OK);
  } catch (cause) {
    throw cannotKeepTasks(file, cause);
  }
}

/** Makes the folder of `file` if there is none. `agents` is how many keep their files there. */
export function prepareDataFile(file: string, logger: Logger, agents = 1): void {
  checkDataFile(file);
  if (existsSync(file)) return;
  const folder = dirname(file);
  try {
    // Tasks hold what users said, so they stay out of git in any project.
    if (mkdirSync(folder, { recursive: true })) writeFileSync(join(folder, ".gitignore"), "*\n");
    const others = readdirSync(folder).filter((name) => name.endsWith(".db"));
    if (others.length < agents) return;
    const advice = "If this agent was renamed, its tasks are in its old file: set persistence.url to that.";
    logger.warn({}, `${basename(file)} is new, and ${nearPath(folder)} already holds ${others.join(", ")}. ${advice}`);
  } catch (cause) {
    throw cannotKeepTasks(file, cause);
  }
}
