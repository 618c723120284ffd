import { fileURLToPath } from "node:url";
import type { StructuredToolInterface } from "@langchain/core/tools";
import { interceptTool } from "./intercept-tool.js";
import { Player } from "./player.js";
import { recordingProxy, replayingProxy } from "./proxy.js";
import { Recorder } from "./recorder.js";
import { RECORD_AGAIN, readRecording } from "./recording.js";
import { type SavedCalls, savedCalls, withoutEarlierTurns } from "./saved-task.js";
import { Secrets } from "./secrets.js";

/** Options of {@link withCassette}. */
export interface CassetteOptions {
  /** Whether to call the real servers and write the file. The default is true only with `BRADK_RECORD=1`. */
  record?: boolean;
  /** Values to keep out of the file, beside those in headers, query keys and variables that are named like secrets. */
  secrets?: readonly (string | undefined)[];
  /** Text in requests that may differ between runs, beside UUIDs, long hex ids, ISO times and loopback ports. */
  ignore?: readonly RegExp[];
}

/** What a test routes its outside calls through. */
export interface Cassette {
  /** False in a replay. */
  readonly recording: boolean;
  /**
   * Returns the loopback URL to use in place of a model's, MCP server's or agent's. A replay does not look at `url`, so
   * give a function for a server that has to be started.
   */
  proxy(name: string, url: string | (() => string | Promise<string>)): Promise<string>;
  /** Records or replays an in-process tool, wherever it is called from, until the test ends. */
  tool(tool: StructuredToolInterface): void;
  /** For a file that `bradk tasks save` wrote: its task, and what takes the place of `proxy`. */
  saved(): SavedCalls;
}

/**
 * Runs a test against the calls recorded in `file`, or records them. A call that differs from the recording rejects
 * with a diff, whatever the agent made of its failure. A recording is written only if the test passes.
 *
 * @example
 * await withCassette("test/weather.yaml", async (cassette) => {
 *   const BASE_URL = await cassette.proxy("model", "https://api.openai.com/v1");
 *   // Start the agent with BASE_URL, talk to it, and check its answer.
 * });
 */
export async function withCassette<T>(
  file: string | URL,
  test: (cassette: Cassette) => Promise<T>,
  { record = process.env.BRADK_RECORD === "1", secrets: named = [], ignore = [] }: CassetteOptions = {},
): Promise<T> {
  const path = typeof file === "string" ? file : fileURLToPath(file);
  const secrets = new Secrets(named);
  const found = await (record ? readRecording(path).catch(() => undefined) : readRecording(path));
  // A saved task happened once, so recording a suite's other cassettes again must not replace it.
  const isReplay = found && (!record || found.task);
  const backend = isReplay ? new Player(withoutEarlierTurns(found), secrets, ignore) : new Recorder(secrets, ignore);
  const undo: (() => unknown)[] = [];
  const names = new Set<string>();
  const claim = (name: string) => {
    if (names.has(name)) throw new Error(`The cassette has "${name}" already. Give each proxy and tool its own name.`);
    names.add(name);
  };
  const cassette: Cassette = {
    recording: !isReplay,
    async proxy(name, url) {
      if (found?.task) throw new Error(`${path} is a saved task, which has no HTTP to replay. Use cassette.saved().`);
      claim(name);
      const proxy = await (backend instanceof Player
        ? replayingProxy(name, backend)
        : recordingProxy(name, targetOf(name, typeof url === "function" ? await url() : url), backend));
      undo.push(proxy.close);
      return proxy.url;
    },
    tool(tool) {
      claim(tool.name);
      undo.push(interceptTool(tool, backend));
    },
    saved() {
      if (backend instanceof Player && found?.task) return savedCalls(found.task, backend, names);
      throw new Error(`${path} is not a saved task. Write one with: bradk tasks URL save TASK --cassette FILE`);
    },
  };

  const [outcome] = await Promise.allSettled([(async () => test(cassette))()]);
  await Promise.all(undo.map((step) => step()));
  // The first miss is the cause of the later ones, and of whatever the test then saw.
  const cause = outcome.status === "rejected" ? { cause: outcome.reason } : undefined;
  const fix = found?.task ? "edit the file, or save a newer task" : RECORD_AGAIN;
  const stale = (why: string) =>
    new Error(`The run does not match ${path}. ${why}\n\nIf the change is meant, ${fix}.`, cause);
  if (backend instanceof Player && backend.misses[0]) throw stale(await backend.misses[0]);
  if (backend instanceof Recorder && backend.problems[0])
    throw new Error(`${path} was not recorded. ${backend.problems[0]}`, cause);
  if (outcome.status === "rejected") throw outcome.reason;
  if (backend instanceof Recorder) await backend.save(path);
  else if (backend.unplayed(names).length > 0)
    throw stale(`These recorded calls were not made:\n\n${backend.unplayed(names).join("\n")}`);
  return outcome.value;
}

function targetOf(name: string, url: string): URL {
  const target = URL.canParse(url) ? new URL(url) : undefined;
  if (target && /^https?:$/.test(target.protocol) && !target.username && !target.password) return target;
  throw new Error(`To record "${name}", give an http or https URL. Send a user and password in a header, not in it.`);
}
