import { statSync } from "node:fs";
import { checkCard, loadConfig, namingEnvFile } from "@bradk/a2a-server/startup";
import { AgentConfig, type Logger } from "@bradk/core";
import { schemasOf } from "../config-schemas.js";
import { EXIT } from "../exit-codes.js";
import { invalidInput } from "../invalid-input.js";
import { entryFileIn } from "../process/agent-command.js";
import { paint, printable, printableJson } from "../terminal.js";
import { checkModel, checkServer, checkSigningKeys, checkStore, unlessCodeAuthenticates } from "./checks.js";
import { checkDependency } from "./dependency-checks.js";
import { examine, type Finding, type Verdict } from "./finding.js";
import { type AgentProcess, processOf } from "./project-report.js";
import { checkSchemas } from "./schema-check.js";
import { checkTasks } from "./task-check.js";
import { checkEach, type InTeam } from "./team-checks.js";

const STYLES = { ok: "green", warn: "yellow", fail: "red", skipped: "dim" } as const;

/** Options of `bradk doctor`. */
export interface DoctorOptions {
  json?: boolean;
  modelCall: boolean;
  /** Checks the open tasks, and nothing else, since a check of the store may migrate it. */
  tasks?: boolean;
  entry?: string;
}

/** `bradk doctor`: checks the agent or team in `directory` with the code that starts it. Returns the exit code. */
export async function runDoctor(directory: string, { json, modelCall, tasks, entry }: DoctorOptions): Promise<number> {
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory()) {
    throw invalidInput(`${directory} is not a folder. Give the one that holds agent.json.`);
  }
  const findings: Finding[] = [];
  const check = (folder: string, inTeam?: InTeam) => {
    const code = () => inTeam?.process() ?? processOf(folder, entry);
    const hasCode = Boolean(inTeam ?? entry ?? entryFileIn(folder));
    return tasks ? checkTasks(code()) : diagnose(folder, modelCall, hasCode ? code : undefined, inTeam);
  };
  for await (const finding of checkEach(directory, !tasks, check)) {
    findings.push(finding);
    if (json) continue;
    const status = paint(process.stdout, STYLES[finding.status], finding.status.padEnd(7));
    console.log(`${status} ${printable(`${finding.check}: ${finding.message}`).replaceAll("\n", "\n        ")}`);
  }
  const faults = findings.filter(({ status }) => status === "fail").length;
  if (json) console.log(printableJson({ ok: faults === 0, findings }));
  else console.log(faults === 0 ? "\nNo faults found." : `\n${faults} ${faults === 1 ? "fault" : "faults"} to fix.`);
  return faults === 0 ? EXIT.ok : EXIT.failed;
}

async function* diagnose(
  directory: string,
  modelCall: boolean,
  code?: () => AgentProcess,
  inTeam?: InTeam,
): AsyncGenerator<Finding> {
  const hasCode = code !== undefined;
  const warnings: string[] = [];
  const ignore = () => undefined;
  const warn = (_fields: object, message: string) => void warnings.push(message);
  const logger: Logger = { debug: ignore, info: ignore, warn, error: warn, child: () => logger };
  const member = inTeam && { team: inTeam.team, name: inTeam.name };
  const read: { config?: AgentConfig; name?: string } = {};

  yield await examine("config", async () => {
    read.config = await loadConfig({ directory, logger, member, env: inTeam?.env });
    schemasOf(read.config);
    return warnings.length > 0 ? { status: "warn", message: warnings.join("\n") } : "valid";
  });
  const { config } = read;
  const readCard = async (authenticate?: () => undefined) => {
    const card = await checkCard({ directory, member, authenticate }, config ?? AgentConfig.from({}, { directory }));
    read.name = card.name;
    return `${card.name} ${card.version}`;
  };
  // With no config, what auth there is cannot be known, so the card's demands are not held against it.
  yield await examine("card", () => (config ? unlessCodeAuthenticates(hasCode, readCard) : readCard(ignore)));
  if (!config) return yield { check: "the rest", status: "skipped", message: "Fix the config first." };

  const { auth, mcpServers, remoteAgents } = config.settings;
  const jwksUrl = auth?.jwt?.jwksUrl;
  const reach = (entry: Parameters<typeof checkDependency>[1]): Verdict | Promise<Verdict> =>
    inTeam?.isDown(entry.url) ? { status: "skipped", message: "It did not start." } : checkDependency(config, entry);
  try {
    yield* [
      examine("server", () => unlessCodeAuthenticates(hasCode, (hook) => checkServer(config, hook))),
      ...(jwksUrl ? [examine("auth", () => checkSigningKeys(jwksUrl))] : []),
      examine("model", () =>
        checkModel(config, inTeam?.team.directory ?? directory, modelCall).catch((error) =>
          Promise.reject(namingEnvFile(config, error)),
        ),
      ),
      examine("store", () => checkStore(config, directory, read.name)),
      ...mcpServers.map((server) => examine(`MCP server "${server.name}"`, () => reach(server))),
      ...remoteAgents.map((agent) => examine(`remote agent "${agent.name}"`, () => reach(agent))),
    ];
    if (code && remoteAgents.length > 0) yield* await checkSchemas(code);
  } finally {
    await config.close();
  }
}
