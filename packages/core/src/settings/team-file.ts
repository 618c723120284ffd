// team.yaml: who is in a team, and who calls whom.
import { resolve } from "node:path";
import { z } from "zod";
import { invalidConfig } from "../errors.js";
import { plainName } from "./auth-settings.js";
import type { Path } from "./normalize.js";
import { describer, plainWords, readYaml, type Source } from "./parse-settings.js";
import { nearPath, readTextFile } from "./text-file.js";

const FIRST_PORT = 9900;

/** An agent of a team, or an MCP server that runs with it. */
export interface TeamMember {
  name: string;
  kind: "agent" | "server";
  /** `agents/NAME` or `servers/NAME`. */
  directory: string;
  /** For the card of an agent that has no agent.json. */
  description?: string;
  /** The agents that it calls. */
  calls: string[];
  /** The members that have to be up before it starts. */
  needs: string[];
  /** Its port, unless a variable gives another. */
  port: number;
}

/** A team.yaml, checked. */
export interface Team {
  directory: string;
  /** The agent that callers talk to: the first. */
  entry: string;
  /** Each caller's roles. */
  callers: Record<string, string[]>;
  members: TeamMember[];
  /** Starts the names of the team's variables. */
  prefix: string;
  /** The keys of config.yaml that every agent gets, as they were written. */
  config: { keys: Record<string, unknown>; source: Source };
}

/** A member's or a caller's name. It also names a folder, a variable and a Kubernetes service. */
export const teamName = z
  .string()
  .regex(
    /^(?=.{1,30}$)[a-z][a-z\d]*(?:-[a-z\d]+)*$/,
    "must be up to 30 lowercase letters, digits and single dashes, and start with a letter",
  );

/** A key with nothing after it is null. */
const orEmpty = <Schema extends z.ZodType>(schema: Schema, empty: object) =>
  z.preprocess((value) => value ?? empty, schema);

/** Takes `x-…` keys, as config.yaml does, and no other unknown one. */
const keys = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.looseObject(shape).check(({ value, issues }) => {
    const message = `is not a known key. The keys are: ${Object.keys(shape).join(", ")}`;
    for (const key of Object.keys(value).filter((key) => !Object.hasOwn(shape, key) && !/^x-/i.test(key)))
      issues.push({ code: "custom", path: [key], input: value, message });
  });

const agent = keys({ description: z.string().trim().min(1).optional(), calls: orEmpty(z.array(z.string()), []) });

const teamFile = keys({
  agents: z
    .record(teamName, orEmpty(agent, {}))
    .refine((agents) => Object.keys(agents).length > 0, "must have at least one agent"),
  callers: orEmpty(z.record(teamName, orEmpty(z.array(plainName), [])), {}).default({ user: [] }),
  servers: orEmpty(z.array(teamName), []),
  config: orEmpty(z.record(z.string(), z.unknown()), {}),
  prefix: z
    .string()
    .regex(/^(?:[A-Z][A-Z\d_]*)?$/, "must be capital letters, digits and underscores, as in TEAM_")
    .default("TEAM_"),
});

function* mistakesIn({ agents, callers, servers }: z.output<typeof teamFile>): Generator<[Path, string]> {
  const taken = new Set(Object.keys(agents));
  const others = [
    ...servers.map((name, at): [string, Path] => [name, ["servers", at]]),
    ...Object.keys(callers).map((name): [string, Path] => [name, ["callers", name]]),
  ];
  for (const [name, path] of others) {
    if (taken.has(name)) yield [path, `uses the name "${name}" again. Agents, servers and callers each need their own`];
    taken.add(name);
  }
  for (const [name, { calls }] of Object.entries(agents)) {
    const path = ["agents", name, "calls"];
    for (const unknown of calls.filter((worker) => !Object.hasOwn(agents, worker)))
      yield [path, `names "${unknown}", which is no agent. The agents are: ${Object.keys(agents).join(", ")}`];
    // A set's loop also visits what is added on the way.
    const below = new Set(calls);
    for (const worker of below) for (const next of agents[worker]?.calls ?? []) below.add(next);
    if (below.has(name)) yield [path, `leads back to ${name}, so none of those agents could start first`];
  }
}

/** Checks the text of the team.yaml of `directory`. Its messages name the file and the line. */
export function parseTeam(text: string, directory: string): Team {
  const { value, source } = readYaml(text, nearPath(resolve(directory, "team.yaml")));
  const refusal = (mistakes: [Path, string][]) =>
    invalidConfig(mistakes.map(([path, problem]) => describer(source)({ path, message: `${problem}.` })).join("\n"));
  const { data, error } = teamFile.safeParse(value ?? {}, { error: plainWords });
  if (error)
    throw refusal(error.issues.map(({ path, message }) => [path.filter((key) => typeof key !== "symbol"), message]));
  const mistakes = [...mistakesIn(data)];
  if (mistakes.length > 0) throw refusal(mistakes);

  const { callers, servers, prefix } = data;
  const members = [
    ...Object.entries(data.agents).map(([name, { description, calls }]) => {
      const workers = [...new Set(calls)];
      return { name, kind: "agent" as const, description, calls: workers, needs: [...servers, ...workers] };
    }),
    ...servers.map((name) => ({ name, kind: "server" as const, calls: [], needs: [] })),
  ].map((member, at) => ({
    ...member,
    directory: resolve(directory, `${member.kind}s`, member.name),
    port: FIRST_PORT + at,
  }));
  const underConfig: Source = {
    place: (path) => source.place(["config", ...path]),
    sourceOf: (path) => source.sourceOf(["config", ...path]),
  };
  const [entry = ""] = Object.keys(data.agents);
  const config = { keys: data.config, source: underConfig };
  return { directory: resolve(directory), entry, callers, members, prefix, config };
}

/** The team in `directory`, or undefined if that has no team.yaml. */
export async function readTeam(directory: string): Promise<Team | undefined> {
  const text = await readTextFile(nearPath(resolve(directory, "team.yaml")), "invalid_config");
  return text === undefined ? undefined : parseTeam(text, directory);
}

/** The variable that holds a member's address or port, or a caller's token, such as `TEAM_TRIAGE_TOKEN`. */
export function teamVariable({ prefix }: Team, name: string, kind: "TOKEN" | "URL" | "PORT"): string {
  return `${prefix}${name.toUpperCase().replaceAll("-", "_")}_${kind}`;
}
