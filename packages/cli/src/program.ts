import { Command, Option } from "commander";
import { manifestIn, PACKAGE_DIRECTORY } from "./installation.js";
import { agentUrl, collect, headersOf, wholeNumber } from "./option-values.js";

const port = wholeNumber(0, 65535);

const headerOption = () =>
  new Option("-H, --header <header>", '"Name: value" for each request; BRADK_TOKEN gives a bearer token').argParser(
    collect,
  );

/** The commands and their options. Each command's code is loaded only when it runs, to keep start-up quick. */
export function createProgram(): Command {
  const program = new Command("bradk")
    .description("Create, run, check and talk to agents.")
    .exitOverride()
    .enablePositionalOptions()
    .option("-V, --version", "print the version")
    .on("option:version", () => {
      console.log(manifestIn(PACKAGE_DIRECTORY).version);
      process.exit(0);
    });
  const headers = (written?: string[]) =>
    headersOf(written) ?? program.error('Write each --header as "Name: value". It and BRADK_TOKEN take ASCII only.');

  program
    .command("serve")
    .description("serve an agent from its agent.json and config.yaml, with no code")
    .argument("[dir]", "the agent's folder", ".")
    .option("--port <port>", "in place of PORT", port)
    .option("--expose-mcp", "also serve the agent over MCP")
    .option("--mcp-port <port>", "in place of MCP_PORT; implies --expose-mcp", port)
    .action(async (directory, options) => (await import("./serve/serve-command.js")).runServe(directory, options));

  program
    .command("dev")
    .description("run an agent with reload, and open a playground on it")
    .argument("[dir]", "the agent's folder")
    .option("--url <url>", "use an agent that is already running", agentUrl)
    .option("--port <port>", "the playground's port", port)
    .option("--entry <file>", "the file that starts the agent")
    .addOption(headerOption())
    .action(async (directory, { header, ...options }) => {
      const { runDev } = await import("./dev/dev-command.js");
      await runDev({ directory, ...options, headers: headers(header) });
    });

  return program;
}
