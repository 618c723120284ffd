// The config of a team's agent: its own config.yaml, over the team's shared keys, with the wiring that team.yaml implies.
import { invalidConfig } from "../errors.js";
import { isJsonObject } from "../json.js";
import { standInFor, withMounted } from "./mounted-settings.js";
import { bare } from "./normalize.js";
import { type ParsedSettings, parseSettings, parseSettingsYaml, readYaml } from "./parse-settings.js";
import { readConfigText } from "./read-settings.js";
import type { Environment } from "./settings.js";
import { type Team, teamVariable } from "./team-file.js";

type Keys = Record<string, unknown>;

/** One agent of a team. */
export interface TeamAgent {
  team: Team;
  name: string;
  /** Keys of config.yaml, in camelCase, that replace the agent's and the team's. */
  overrides?: object;
}

const supervisorsOf = ({ team, name }: TeamAgent) =>
  team.members.filter(({ calls }) => calls.includes(name)).map(({ name }) => name);

/**
 * Whose tokens the agent takes, and whether it sends one of its own. A worker takes no caller's, since that caller
 * could go round its supervisor's approvals and limits.
 */
export function tokenHolders({ team, name }: TeamAgent): { accepted: string[]; sends: boolean } {
  const supervisors = supervisorsOf({ team, name });
  const isWorker = supervisors.length > 0 && name !== team.entry;
  const accepted = [...(isWorker ? [] : Object.keys(team.callers)), ...supervisors];
  return { accepted, sends: team.members.some((member) => member.name === name && member.calls.length > 0) };
}

/** `keys`, with the agent's workers and callers. What it says itself of a worker, such as a `timeout`, holds. */
function wired(keys: Keys, agent: TeamAgent, env: Environment): Keys {
  const { team, name } = agent;
  const calls = team.members.find((member) => member.name === name)?.calls ?? [];
  const { accepted, sends } = tokenHolders(agent);
  const tokenOf = (holder: string) => env[teamVariable(team, holder, "TOKEN")]?.trim();
  const unset = [...accepted, ...(sends ? [name] : [])]
    .filter((holder) => !tokenOf(holder))
    .map((holder) => teamVariable(team, holder, "TOKEN"));
  if (unset.length > 0) {
    const fix = "bradk start and bradk dev write the team's tokens to .env. A deployment takes them from there.";
    throw invalidConfig(`${name} needs ${unset.join(", ")}, which ${unset.length > 1 ? "are" : "is"} not set. ${fix}`);
  }

  const { auth = {}, remoteAgents = [] } = keys;
  if (typeof auth === "string" && bare(auth) === "none")
    throw invalidConfig(`${name} has auth: none, but a team's agents check their callers. Remove it.`);
  // The check that follows names the line.
  if (!isJsonObject(auth) || !Array.isArray(remoteAgents)) return keys;

  const own = (worker: string) => remoteAgents.find((entry) => entry?.name === worker);
  const entryFor = (worker: string) => {
    const headers = { ...own(worker)?.headers };
    if (!Object.keys(headers).some((header) => header.toLowerCase() === "authorization"))
      headers.authorization = `Bearer ${tokenOf(name)}`;
    return { name: worker, url: env[teamVariable(team, worker, "URL")], ...own(worker), headers };
  };
  const { tokens: ownTokens, roles: ownRoles }: { tokens?: Keys; roles?: Keys } = auth;
  const [tokens, roles] = [new Map(Object.entries(ownTokens ?? {})), new Map(Object.entries(ownRoles ?? {}))];
  const add = (lists: typeof tokens, key: string, item: unknown) => lists.set(key, [lists.get(key) ?? [], item].flat());
  for (const caller of accepted) add(tokens, caller, tokenOf(caller));
  // A worker knows the callers' roles too, for the approver whom its supervisor names.
  for (const [caller, held] of Object.entries(team.callers)) for (const role of held) add(roles, role, caller);
  for (const supervisor of supervisorsOf(agent)) add(roles, "relay", supervisor);
  return {
    ...keys,
    // The agent's own entries stay where they are, so that a mistake in one is reported with its line.
    remoteAgents: [
      ...remoteAgents.map((entry) => (calls.includes(entry?.name) ? entryFor(entry.name) : entry)),
      ...calls.filter((worker) => !own(worker)).map(entryFor),
    ],
    ...(accepted.length > 0 && {
      auth: { ...auth, tokens: Object.fromEntries(tokens), roles: Object.fromEntries(roles) },
    }),
  };
}

/** The team's `persistence`, for one agent. Two that shared a Postgres schema would run each other's tasks. */
function storeApart({ persistence }: Keys, name: string): Keys {
  if (!isJsonObject(persistence) || typeof persistence.schema !== "string") return {};
  return { persistence: { ...persistence, schema: `${persistence.schema}_${name.replaceAll("-", "_")}` } };
}

function without(keys: object, names: string[]): Keys {
  return Object.fromEntries(Object.entries(keys).filter(([key]) => !names.map(bare).includes(bare(key))));
}

/**
 * Checks the config of a team's agent. A key of its own replaces the team's, apart from `limits`, which are joined. A
 * file that `CONFIG` or `CONFIG_PATH` names is a mounted one: it gives addresses, and loosens no guard.
 */
export async function readTeamSettings(
  directory: string,
  env: Environment,
  agent: TeamAgent,
): Promise<ParsedSettings & { directory: string }> {
  const named = env.CONFIG || env.CONFIG_PATH;
  const deployed = named ? await readConfigText(agent.team.directory, named) : undefined;
  const mounted = deployed && parseSettingsYaml(deployed.text, deployed.file, env);
  const standIn = mounted && standInFor(mounted);

  const { file, text } = await readConfigText(directory);
  const { value, source } = readYaml(text, file);
  const overridden = Object.keys(agent.overrides ?? {});
  const own = isJsonObject(value) ? without(value, overridden) : value;
  const replaced = [...Object.keys(Object(own)).filter((key) => bare(key) !== "limits"), ...overridden];
  const { keys, source: teamSource } = agent.team.config;
  const shared = parseSettings(without(keys, replaced), env, { source: teamSource, standIn });
  const parsed = parseSettings(own, env, {
    source,
    standIn,
    file,
    complete(written) {
      const limits = shared.written.limits &&
        isJsonObject(written.limits) && { limits: { ...shared.written.limits, ...written.limits } };
      const ofTeam = { ...shared.written, ...storeApart(shared.written, agent.name) };
      return wired({ ...ofTeam, ...written, ...(limits || {}), ...agent.overrides }, agent, env);
    },
  });
  parsed.warnings.push(...shared.warnings);
  parsed.omitted.disabled.push(...shared.omitted.disabled);
  parsed.omitted.stoodIn.push(...shared.omitted.stoodIn);
  return { ...(mounted ? withMounted(parsed, mounted) : parsed), directory };
}
