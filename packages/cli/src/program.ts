import { Command, Option } from "commander";
import { PROVIDERS, STORES, TEMPLATES } from "./init/choices.js";
import { manifestIn, PACKAGE_DIRECTORY } from "./installation.js";
import { agentUrl, collect, headersOf, wholeNumber } from "./option-values.js";

const port = wholeNumber(0, 65535);

async function exitWith(code: Promise<number>): Promise<void> {
  process.exitCode = await code;
}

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
    .command("init")
    .description("write a new agent, with a test, a Dockerfile and a Kubernetes manifest")
    .argument("[name]", "the folder to create")
    .addOption(new Option("--template <template>", "default: simple").choices(TEMPLATES))
    .addOption(new Option("--provider <provider>", "default: openai").choices(Object.keys(PROVIDERS)))
    .addOption(new Option("--store <store>", "default: memory").choices(STORES))
    .option("--mcp", "add the MCP bridge, to use MCP servers and to serve the agent over MCP")
    .option("--registry <url>", "the private registry that holds the @bradk packages")
    .option("--tarballs <dir>", "a folder of packed @bradk packages, in place of a registry")
    .addOption(new Option("--install [manager]", "install the dependencies").choices(["npm", "pnpm"]).preset("npm"))
    .option("-y, --yes", "take the defaults rather than ask")
    .action(async (name, options) => exitWith((await import("./init/init-command.js")).runInit(name, options)));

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
    .option("--no-open", "do not open a browser")
    .addOption(headerOption())
    .action(async (directory, { header, ...options }) => {
      const { runDev } = await import("./dev/dev-command.js");
      await runDev({ directory, ...options, headers: headers(header) });
    });

  program
    .command("chat")
    .description("talk to an A2A agent")
    .argument("<url>", "the agent's address", agentUrl)
    .argument("[message]", "send this and leave; without it, each line of input is a message")
    .option("--json", "print each result as a line of JSON")
    .option("--answer <text>", "reply to a question with this; repeat it for more questions", collect)
    .option("--context <id>", "go on with this conversation")
    .option("--task <id>", "answer this waiting task")
    .option("--question <id>", "answer only if the task still waits on this question")
    .option("--timeout <seconds>", "give up on an agent that shows no sign of life", wholeNumber(1, 86_400), 60)
    .addOption(headerOption())
    .action(async (url, message, { header, ...options }) => {
      const { runChat } = await import("./chat/chat-command.js");
      await exitWith(runChat(url, message, { ...options, headers: headers(header) }));
    });

  program
    .command("doctor")
    .description("check an agent's card, config, model, store and dependencies")
    .argument("[dir]", "the agent's folder", ".")
    .option("--no-model-call", "check the model's settings, but spend no tokens")
    .option("--tasks", "instead, name each open task that this code could not carry on")
    .option("--entry <file>", "with --tasks, the file that starts the agent; default: src/main.ts")
    .option("--json", "print the findings as JSON")
    .action(async (dir, options) => exitWith((await import("./doctor/doctor-command.js")).runDoctor(dir, options)));

  program
    .command("eval")
    .description("run conversations against an agent, and check what it does")
    .argument("[file]", "the cases", "cases.yaml")
    .option("--url <url>", "use an agent that is already running", agentUrl)
    .option("--repeat <count>", "run each case this often", wholeNumber(1, 1000))
    .option("--only <text>", "run only the cases with this in their name")
    .option("--concurrency <count>", "run this many conversations at once", wholeNumber(1, 256), 1)
    .option("--junit <file>", "also write a JUnit report")
    .addOption(headerOption())
    .action(async (file, { header, ...options }) => {
      const { runEval } = await import("./eval/eval-command.js");
      await exitWith(runEval(file, { ...options, headers: headers(header) }));
    });

  return program;
}
