import { lazyConnector } from "@bradk/a2a-server/startup";
import { type AgentConfig, BradkError, type McpToolInfo } from "@bradk/core";
import { findSecrets, Redactor } from "@bradk/core/runtime";
import { type McpServerSettings, messageOf, type RemoteAgentSettings, unlessAborted } from "@bradk/core/spi";
import type { Verdict } from "./finding.js";

/** Faults that stop a start even when the dependency is optional. */
const PROJECT_FAULTS = ["missing_package", "invalid_config"];

type Dependency = McpServerSettings | RemoteAgentSettings;

/** Tries an MCP server or a remote agent once. */
export async function checkDependency(config: AgentConfig, entry: Dependency): Promise<Verdict> {
  const seconds = Math.min(entry.timeout, config.settings.limits.startupTimeout, 600);
  const signal = AbortSignal.timeout(Math.ceil(seconds * 1000));
  try {
    const attempt = "protocol" in entry ? tryAgent(config, entry, signal) : tryServer(config, entry);
    return await unlessAborted(attempt, signal);
  } catch (error) {
    if (BradkError.is(error) && PROJECT_FAULTS.includes(error.code)) throw error;
    const said = new Redactor(findSecrets(config.env, config.settings)).text(messageOf(error));
    const cause = signal.aborted ? `It did not answer in ${seconds} s.` : said;
    if (BradkError.is(error, "unauthorized")) return { status: entry.required ? "fail" : "warn", message: cause };
    const fix = entry.url ? "Start it, or correct its url and headers" : "Correct its command and args";
    return entry.required
      ? { status: "fail", message: `${cause} ${fix}, or mark it required: false.` }
      : { status: "warn", message: `${cause} ${fix}. It is optional, so the agent starts without it.` };
  }
}

async function tryServer(config: AgentConfig, { name }: McpServerSettings): Promise<Verdict> {
  const server = await config.mcpServer(name);
  const { tools, unmatched } = await config.describeTools(name);
  const count = tools.filter(({ offered }) => offered).length;
  const message = [
    `${server.name} offers ${count || "no"} ${count === 1 ? "tool" : "tools"}`,
    ...tools.map((tool) => `  ${tool.name}: ${guardOf(tool)}`),
    ...unmatched.map(({ message }) => message),
  ].join("\n");
  return unmatched.length > 0 ? { status: "warn", message } : message;
}

function guardOf({ offered, needsApproval, decidedBy, hints }: McpToolInfo): string {
  if (!offered) return "left out by tools";
  if (needsApproval) return `needs approval (${decidedBy})`;
  const notes = [decidedBy, hints.destructiveHint ? "marked destructive" : hints.readOnlyHint && "marked read-only"];
  const note = notes.filter(Boolean).join(", ");
  return `runs unasked${note && ` (${note})`}`;
}

async function tryAgent(config: AgentConfig, agent: RemoteAgentSettings, signal: AbortSignal): Promise<Verdict> {
  // Not through the config, which does not give the reason when an optional agent is down.
  const options = { signal, logger: config.logger, directory: config.directory };
  const connection = await lazyConnector[`${agent.protocol}Agent`]?.(agent, options);
  try {
    // A card shows neither that the agent takes our credential, nor that it is where and what it says.
    const warning = await connection?.probe?.({ headers: {}, signal }).catch((error) => {
      if (!agent.forwardCredential || !BradkError.is(error, "unauthorized")) throw error;
    });
    const message = `${connection?.name} answers over ${agent.protocol.toUpperCase()}`;
    return warning ? { status: "warn", message: `${message}. ${warning}` } : message;
  } finally {
    await connection?.close();
  }
}
