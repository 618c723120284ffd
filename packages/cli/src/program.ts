import { Command, InvalidArgumentError, Option } from "commander";
import { DEFAULTS, PROVIDERS, STORES, TEMPLATES } from "./init/choices.js";
import { manifestIn, PACKAGE_DIRECTORY } from "./installation.js";

const port = wholeNumber(0, 65535);

async function exitWith(code: Promise<number>): Promise<void> {
  process.exitCode = await code;
}

/** The commands and their options. Each command's code is loaded only when it runs, to keep start-up quick. */
export function createProgram(): Command {
  const program = new Command("bradk")
    .description("Create, run, check and talk to agents.")
    .exitOverride()
    .enablePositionalOptions()
    .option("-V, --version", "print the version")
    // Read only when asked, since a project's bundle of this command has no package.json beside it.
    .on("option:version", () => {
      console.log(manifestIn(PACKAGE_DIRECTORY).version);
      process.exit(0);
    });

  program
    .command("init")
    .description("write a new agent or team, with a test, a Dockerfile and a Kubernetes manifest")
    .argument("[name]", "the folder to create")
    .addOption(new Option("--template <template>", `default: ${DEFAULTS.template}`).choices(TEMPLATES))
    .addOption(new Option("--provider <provider>", `default: ${DEFAULTS.provider}`).choices(Object.keys(PROVIDERS)))
    .addOption(new Option("--store <store>", `default: ${DEFAULTS.store}`).choices(STORES))
    .option("--mcp", "add the MCP bridge, to use MCP servers and to serve the agent over MCP")
    .option("--registry <url>", "the private registry that holds the @bradk packages")
    .option("--tarballs <dir>", "a folder of packed @bradk packages, in place of a registry")
    .addOption(new Option("--install [manager]", "install the dependencies").choices(["npm", "pnpm"]).preset("npm"))
    .option("-y, --yes", "take the defaults rather than ask")
    .action(async (name, options) => exitWith((await import("./init/init-command.js")).runInit(name, options)));

  program
    .command("add")
    .description("add to a team")
    .command("agent")
    .description("write a new agent, and wire it into the team")
    .argument("<name>", "its folder under agents/")
    .option("--description <text>", "what it does, for its card and for its supervisor's model")
    .option("--called-by <agent>", "its supervisor; default: the entry agent")
    .option("--team <dir>", "the team's folder", ".")
    .action(async (name, options) => exitWith((await import("./add/add-command.js")).runAddAgent(name, options)));

  program
    .command("start")
    .description("run a team, with each member in a process of its own")
    .argument("[dir]", "the team's folder", ".")
    .option("--only <member>", "run just this one")
    .action(async (dir, options) => exitWith((await import("./start/start-command.js")).runStart(dir, options)));

  program
    .command("serve")
    .description("serve an agent from its agent.json and config.yaml, with no code")
    .argument("[dir]", "the agent's folder", ".")
    .option("--port <port>", "in place of PORT", port)
    .option("--expose-mcp", "also serve the agent over MCP")
    .option("--mcp-port <port>", "in place of MCP_PORT; implies --expose-mcp", port)
    .option("--mode [name]", "in an image, takes the argument that BubbleRAN's operator passes; it changes nothing")
    .action(async (directory, { mode: _mode, ...options }) =>
      (await import("./serve/serve-command.js")).runServe(directory, options),
    );

  const dev = program
    .command("dev")
    .description("run an agent or a team with reload, and open a playground on it")
    .argument("[dir]", "the agent's folder")
    .option("--url <url>", "use an agent that is already running", agentUrl)
    .option("--port <port>", "the playground's port", port)
    .option("--entry <file>", "the file that starts the agent")
    .option("--no-open", "do not open a browser")
    .action(async (directory, options) => (await import("./dev/dev-command.js")).runDev({ directory, ...options }));

  const chat = program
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
    .action(async (url, message, options) =>
      exitWith((await import("./chat/chat-command.js")).runChat(url, message, options)),
    );

  const tasks = program
    .command("tasks")
    .description("list an agent's tasks, see what one did, or act on it")
    .argument("<url>", "the agent's address", agentUrl)
    .argument(
      "[action...]",
      "list (the default), show TASK, retry TASK, cancel TASK, event TASK NAME [JSON], or save TASK",
    )
    .option("--state <state>", "list only the tasks in this state")
    .option("--caller <name>", "list only this caller's tasks")
    .option("--key <key>", "with event: one that is sent twice under this key counts once")
    .option("--cassette <file>", "with save: write a cassette for @bradk/testing")
    .option("--case <file>", "with save: add a case to this file of bradk eval's")
    .option("--secret <value>", "with save: keep this out of the file; repeat it for more", collect)
    .action(async (url, words, options) =>
      exitWith((await import("./tasks/tasks-command.js")).runTasks(url, words, options)),
    );

  const inbox = program
    .command("inbox")
    .description("list the questions that you may answer, or answer one")
    .argument("<url>", "the agent's address", agentUrl)
    .argument("[action...]", "list (the default), approve TASK, refuse TASK, or answer TASK TEXT")
    .option("--question <id>", "the question that you answer; without it, the question is shown and nothing is sent")
    .option("--arguments <json>", "with approve: run the tool with these instead")
    .option("--reason <text>", "with refuse: what the model is told")
    .action(async (url, words, options) =>
      exitWith((await import("./tasks/inbox-command.js")).runInbox(url, words, options)),
    );

  for (const command of [tasks, inbox]) {
    command
      .option("--limit <count>", "list no more than this many", wholeNumber(1, 1_000_000))
      .option("--json", "print the result as JSON");
  }

  program
    .command("doctor")
    .description("check the card, config, model, store and dependencies of an agent, or of each in a team")
    .argument("[dir]", "the agent's folder", ".")
    .option("--no-model-call", "check the model's settings, but spend no tokens")
    .option("--tasks", "instead, name each open task that this code could not carry on")
    .option("--entry <file>", "the file that starts the agent; default: src/main.ts")
    .option("--json", "print the findings as JSON")
    .action(async (dir, options) => exitWith((await import("./doctor/doctor-command.js")).runDoctor(dir, options)));

  const evaluate = program
    .command("eval")
    .description("run conversations against an agent, and check what it does")
    .argument("[file]", "the cases", "cases.yaml")
    .option("--url <url>", "use an agent that is already running", agentUrl)
    .option("--repeat <count>", "run each case this often", wholeNumber(1, 1000))
    .option("--only <text>", "run only the cases with this in their name")
    .option("--concurrency <count>", "run this many conversations at once", wholeNumber(1, 256), 1)
    .option("--model <name>", "run the cases on this model; repeat it to compare several", collect)
    .option("--no-judge", "make only the checks that need no judge")
    .option("--junit <file>", "also write a JUnit report")
    .option("--html <file>", "also write a report with charts")
    .action(async (file, options) => exitWith((await import("./eval/eval-command.js")).runEval(file, options)));

  const manifest = program.command("manifest").description("write a manifest for BubbleRAN's operator");
  const manifests = () => import("./manifest/manifest-command.js");
  const composition = manifest
    .command("composition-model")
    .description("write the CompositionModel, which says how to run an agent's image")
    .argument("[dir]", "the agent's folder", ".")
    .option("--image <image>", "default: the folder's name, tagged with the card's version")
    .option("--vendor <vendor>", "a short name for whoever makes the image; default: dev")
    .action(async (directory, options) => exitWith((await manifests()).runCompositionModel(directory, options)));
  const fabric = manifest
    .command("aifabric")
    .description("write the AIFabric, which deploys agents with their models and MCP servers")
    .argument("[dir...]", "each agent's folder", ["."])
    .option("--image-pull-secret <name>", "a secret to pull the images with; repeat it for more", collect)
    .option("--telemetry-endpoint <url>", "the cluster's OTLP collector")
    .action(async (directories, options) => exitWith((await manifests()).runAiFabric(directories, options)));

  for (const command of [composition, fabric]) {
    command
      .option("--name <name>", "the manifest's name")
      .option("--namespace <name>", "its namespace")
      .option("-o, --output <file>", "write to this file, and keep what was added to it by hand");
  }

  for (const command of [dev, chat, tasks, inbox, evaluate]) {
    command
      .option("-H, --header <header>", '"Name: value" for each request; BRADK_TOKEN gives a bearer token', collect)
      .hook("preAction", () => void command.setOptionValue("headers", headersOf(command)));
  }
  for (const command of [chat, tasks, inbox]) {
    command
      .option("--as <caller>", "send the token of this caller of a team")
      .option("--team <dir>", "with --as, the team's folder", ".")
      .hook("preAction", async () => {
        const { as, team, headers } = command.opts();
        if (as === undefined) return;
        headers.authorization = `Bearer ${await (await import("./team/saved-tokens.js")).callerToken(team, as)}`;
      });
  }
  return program;
}

/** Makes the parser of an option that takes a whole number. */
function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

/** Collects the values of an option that may be given several times. */
function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** The headers of `--header` and `BRADK_TOKEN`. They may be secret, so the error does not quote them. */
function headersOf(command: Command): Record<string, string> {
  const token = process.env.BRADK_TOKEN?.trim();
  const headers: Record<string, string> = {};
  for (const line of [...(token ? [`authorization: Bearer ${token}`] : []), ...(command.opts().header ?? [])]) {
    const [, name, value] = /^([\w!#$%&'*+.^`|~-]+):([\t\x20-\x7e]*)$/.exec(line) ?? [];
    if (name === undefined || value === undefined) {
      command.error('Write each --header as "Name: value". It and BRADK_TOKEN take ASCII only.');
    }
    headers[name.toLowerCase()] = value.trim();
  }
  return headers;
}

/** An agent's address as people type it: a missing scheme means http. */
function agentUrl(text: string): string {
  return text.includes("://") ? text : `http://${text}`;
}
