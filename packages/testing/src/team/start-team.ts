import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { TestClient } from "../client/test-client.js";
import type { ModelScript } from "../model/script.js";
import { type ModelServer, startModelServer } from "../model-server/model-server.js";
import { openProject } from "./project.js";

/** Options of {@link startTeam}. */
export interface TestTeamOptions<Scripted extends string = string> {
  /** The folder of team.yaml. Default: the working directory. */
  directory?: string | URL;
  /** What each agent's model says, by the agent's name in team.yaml. */
  models?: Record<Scripted, ModelScript>;
  /** The members' variables. Neither `process.env` nor .env is read. */
  env?: Record<string, string | undefined>;
}

/** A team project that is served in this process. */
export interface TestTeam<Scripted extends string = string> {
  /** Each member's address, by its name in team.yaml. */
  readonly urls: Record<string, string>;
  /** The server of each scripted model, with its `requests`. */
  readonly models: Record<Scripted, ModelServer>;
  /** A client for the caller of this name, or else the first with this role. It talks to the first agent, or to `agent`. */
  as(caller: string, agent?: string): TestClient;
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/**
 * Serves every member of a team project on loopback, with new tokens and empty stores. No schedule runs.
 *
 * @example
 * const team = await startTeam({ models: { triage: ["All is well."], remedy: [] } });
 * const task = await team.as("engineer").send("How is checkout?");
 * await team.close();
 */
export async function startTeam<Scripted extends string = never>(
  options: TestTeamOptions<Scripted> = {},
): Promise<TestTeam<Scripted>> {
  const { directory = "." } = options;
  const { team, listenTeam } = await openProject(
    directory instanceof URL ? fileURLToPath(directory) : resolve(directory),
  );
  const agents = team.members.filter(({ kind }) => kind === "agent").map(({ name }) => name);
  const scripts = Object.entries<ModelScript>(options.models ?? {});
  for (const [name] of scripts) if (!agents.includes(name)) throw noSuch("agent", name, agents);

  const scratch = await mkdtemp(join(tmpdir(), "bradk-team-"));
  const closers = [() => rm(scratch, { recursive: true, force: true })];
  const close = async () => {
    for (const closer of closers.splice(0).reverse()) await closer();
  };
  try {
    const models: Record<string, ModelServer> = {};
    for (const [name, script] of scripts) {
      const server = await startModelServer(script);
      models[name] = server;
      closers.push(() => server.close());
    }
    // Dev mode puts arguments in the timelines. With the scratch folder, it also keeps each agent off its real store.
    const apart = { BRADK_DEV: "1", BRADK_SCRATCH: scratch, BRADK_DATA_DIR: scratch };
    const env = { LOG_LEVEL: "warn", ...options.env, ...apart, HOST: "localhost", URL: "http://localhost" };
    const running = await listenTeam(team, { env, envOf: (name) => models[name]?.env });
    closers.push(running.close);

    const { urls, tokens } = running;
    const officialName = async (name: string) => [name, (await new TestClient(urls[name] ?? "").card()).name];
    const names = Object.fromEntries(await Promise.all(agents.map(officialName)));
    const as = (wanted: string, agent = team.entry) => {
      const callers = Object.entries(team.callers);
      const [caller] =
        callers.find(([name]) => name === wanted) ?? callers.find(([, roles]) => roles.includes(wanted)) ?? [];
      if (!caller) throw noSuch("caller or role", wanted, callers.flat(2));
      if (!agents.includes(agent)) throw noSuch("agent", agent, agents);
      return new TestClient(urls[agent] ?? "", { token: tokens[caller], agents: names });
    };
    return { urls, models, as, close, [Symbol.asyncDispose]: close };
  } catch (error) {
    await close();
    throw error;
  }
}

function noSuch(kind: string, name: string, known: string[]): Error {
  return new Error(`team.yaml has no ${kind} "${name}". It has: ${[...new Set(known)].join(", ") || "none"}.`);
}
