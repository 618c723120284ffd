import { copyFileSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { AgentApplication } from "@bradk/a2a-server";
import { AgentGraph, AgentState, currentRun } from "@bradk/core";
import { ChatModelClientConfig } from "@bradk/llm";
import { Agent, tool } from "@bradk/prebuilt";
import {
  ScriptedModel,
  startMockAgent,
  startMockMcpServer,
  startModelServer,
  TestClient,
  withCassette,
} from "@bradk/testing";
import { AIMessage } from "@langchain/core/messages";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { pino } from "pino";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { FIXTURES, Sandbox } from "./sandbox.js";
import { startNetworkMcpServer, startPostgresRelay, startPostgresThatHangsUp } from "./servers.js";

const CARD = { name: "Example", description: "An example from the docs." };
const DATABASE_URL = process.env.BRADK_TEST_DATABASE_URL;

const examplesWithACase = new Set<string>();

/** A case of the fixture `examples/NAME.ts`. */
function example(name: string, behaviour: string, run: (box: Sandbox) => Promise<void>, { skip = false } = {}) {
  if (!skip) examplesWithACase.add(`${name}.ts`);
  test(`${name} ${behaviour}`, { skip }, () => run(new Sandbox(`examples/${name}.ts`)));
}

test("every example has a case", () => {
  expect([...examplesWithACase].sort()).toEqual(readdirSync(join(FIXTURES, "examples")).sort());
});

/** A graph of one node, which answers with what `answer` makes of the last message's text. */
function graphOf(answer) {
  return new StateGraph(MessagesAnnotation)
    .addNode("answer", async ({ messages }) => ({ messages: [new AIMessage(await answer(messages.at(-1).text))] }))
    .addEdge(START, "answer");
}

/** Serves an example's export in this process. */
async function serve(box: Sandbox, options) {
  const application = new AgentApplication({ card: CARD, config: {}, ...options });
  return box.keep(application.listen({ port: 0 }));
}

async function clientOf(box: Sandbox, options) {
  return new TestClient((await serve(box, options)).url);
}

const completed = (text) => ({ state: "completed", text });
const calling = (name, args) => ({ toolCalls: [{ name, args }] });
const repeatLast = ({ messages }) => messages.at(-1).text;
const textsOf = ({ messages }) => messages.map(({ text }) => text);

describe("the RNG agent", () => {
  /** The body of the README's curl. */
  const REQUEST = `{
  "jsonrpc": "2.0", "id": 1, "method": "message/stream",
  "params": { "message": { "messageId": "1", "role": "user",
    "parts": [{ "kind": "text", "text": "Generate a few numbers greater than 40" }] } }
}`;

  async function startAndAsk(box: Sandbox) {
    for (const file of ["agent.json", "config.yaml"]) copyFileSync(join(FIXTURES, "rng-agent", file), file);
    const url = await box.start();
    await expect.poll(() => box.printed).toContain(`The RNG Agent is at ${url}`);
    const headers = { "Content-Type": "application/json" };
    const stream = await (await fetch(url, { method: "POST", headers, body: REQUEST })).text();
    const events = [...stream.matchAll(/^data: (.*)/gm)].map(([, data]) => JSON.parse(data).result);
    expect(events.at(-1)).toMatchObject({ kind: "status-update", status: { state: "completed" }, final: true });
    return events
      .filter(({ kind }) => kind === "artifact-update")
      .reduce(
        (text, { append, artifact }) => (append ? text : "") + artifact.parts.map((part) => part.text).join(""),
        "",
      );
  }

  test("answers the README's curl with its rules", async () => {
    const box = new Sandbox("rng-agent/src/main.ts");
    const answer = await startAndAsk(box);
    expect(answer).toMatch(/^Here are your random numbers: \d+(, \d+)+\n\nDid you know\?/);
    expect(Math.min(...answer.split("\n")[0].match(/\d+/g).map(Number))).toBeGreaterThan(40);
    expect(box.printed).toContain("It is NOT an LLM.");
  });

  test("answers the README's curl through a model", async () => {
    const box = new Sandbox("rng-agent/src/main.ts");
    const draw = calling("random_number_generator", { how_many: 3, min_value: 41, max_value: 41 });
    const model = await box.model((request) => (request.messages.length > 2 ? `I drew ${repeatLast(request)}.` : draw));
    expect(await startAndAsk(box)).toBe("I drew [41,41,41].");
    expect(textsOf(model.requests[0])).toEqual([
      expect.stringContaining("You draw random numbers"),
      "Generate a few numbers greater than 40",
    ]);
    expect(box.printed).not.toContain("NOT an LLM");
  });
});

describe("an example that serves an agent", () => {
  example("README-1", "restarts a cell once a person agrees", async (box) => {
    const model = await box.model([calling("restart", { cell: "north" }), "It is back."]);
    const client = new TestClient(await box.start());
    const waiting = await client.send("Restart the north cell");
    expect(waiting.state).toBe("input-required");
    expect(await client.reply(waiting, "yes")).toMatchObject(completed("It is back."));
    expect(repeatLast(model.requests[1])).toBe("north restarted.");
    expect(await client.card()).toMatchObject({ name: "Operator" });
  });

  example("docs-concepts-1", "counts the messages of a plain LangGraph graph", async (box) => {
    box.write("agent.json", CARD);
    const client = new TestClient(await box.start());
    expect(await client.send("One")).toMatchObject(completed("That makes 1."));
  });

  example("docs-concepts-4", "answers under the prefix of its own Fastify app", async (box) => {
    box.write("agent.json", CARD);
    await box.model(["Hello."]);
    const client = new TestClient(`${await box.start(3000)}/agent`);
    expect(await client.send("Hi")).toMatchObject(completed("Hello."));
  });

  example("docs-security-1", "answers only a caller whom the header names", async (box) => {
    box.write("agent.json", CARD);
    await box.model(["Hello."]);
    const url = await box.start();
    const as = (name) => new TestClient(url, { headers: { "x-forwarded-user": name } });
    await expect(new TestClient(url).send("Hi")).rejects.toMatchObject({ status: 401 });
    const task = await as("alice").send("Hi");
    expect(task).toMatchObject(completed("Hello."));
    await expect(as("bob").get(task.id)).rejects.toMatchObject({ code: -32001 });
  });

  example("docs-workflows-2", "uses the config's MCP tools and remote agents", async (box) => {
    const net = await box.keep(startMockMcpServer({ read_kpis: ({ cell }) => `${cell} is slow` }));
    const helper = await box.keep(startMockAgent(({ text }) => `Done: ${text}`, { name: "Helper" }));
    box.write("agent.json", CARD);
    box.write("config.yaml", {
      "mcp-servers": [{ name: "net", url: net.url }],
      "remote-agents": [{ name: "helper", url: helper.url }],
    });
    const model = await box.model([
      calling("read_kpis", { cell: "A1" }),
      calling("call_helper", { query: "Fix A1" }),
      "It is fixed.",
    ]);
    const client = new TestClient(await box.start());
    expect(await client.send("Look at A1")).toMatchObject(completed("It is fixed."));
    expect(model.requests.map(repeatLast)).toEqual(["Look at A1", "A1 is slow", "Done: Fix A1"]);
  });

  example("packages-a2a-server-README-1", "answers with its instructions", async (box) => {
    box.write("agent.json", CARD);
    const model = await box.model(["Hello."]);
    const client = new TestClient(await box.start());
    expect(await client.send("Hi")).toMatchObject(completed("Hello."));
    expect(textsOf(model.requests[0])).toEqual(["Answer briefly.", "Hi"]);
  });
});

describe("an example that runs to its end", () => {
  example("apps-network-team-README-1", "prints the team's one change", async (box) => {
    await box.import();
    expect(box.logged).toEqual([[[{ cell: "cell-6", setting: "tilt", value: 6 }]]]);
  });

  example("docs-mcp-1", "prints a server's tools, a prompt and a resource", async (box) => {
    box.write("config.yaml", { "mcp-servers": [{ name: "net", url: await startNetworkMcpServer() }] });
    await box.import();
    expect(box.logged).toMatchObject([[[{ name: "read_kpis" }], [{ text: "Diagnose A1." }], [{ text: "Tilt: 4" }]]]);
  });

  example(
    "docs-models-1",
    "prints a reply, a batch's size, a structured value, a stream and the usage",
    async (box) => {
      const model = await box.model((request) => {
        if (request.responseFormat) return '{"metres":8849}';
        return request.tools.length ? calling("respond", { metres: 8849 }) : `On "${repeatLast(request)}"`;
      });
      await box.import();
      expect(box.printed).toMatch(/^On "Describe the Nile\."On "What is the capital of Peru\?" 2 8849 /);
      expect(model.requests).toHaveLength(5);
      expect(box.logged[0][3]).toMatchObject(model.usage);
    },
  );

  example("docs-testing-1", "passes its own assertions", async (box) => {
    await expect(box.import()).resolves.toBeDefined();
  });

  example("docs-testing-2", "replays its cassette, and reaches no model", async (box) => {
    // The docs show no cassette, so the same conversation is recorded here first.
    const model = await box.model([calling("roll", {}), "You rolled a 4."]);
    const roll = tool(() => "4", { name: "roll", description: "Rolls a die.", schema: z.object({}) });
    const record = async (cassette) => {
      cassette.tool(roll);
      const BASE_URL = await cassette.proxy("model", model.baseUrl);
      const env = { MODEL: "openai:gpt-4.1-mini", BASE_URL, OPENAI_API_KEY: "unused" };
      await new Agent({ llm: ChatModelClientConfig.fromEnv({ env }), tools: [roll] }).run("Roll a die");
    };
    await withCassette("test/cassettes/roll.yaml", record, { record: true });

    await expect(box.import()).resolves.toBeDefined();
    expect(model.requests).toHaveLength(2);
  });

  example("docs-workflows-1", "approves its own tool, and prints Ollama's tokens", async (box) => {
    const script = [calling("restart", { cell: "north" }), "The north cell is back."];
    const ollama = await box.keep(startModelServer(script, { provider: "ollama" }));
    box.route(11434, ollama.url);
    await box.import();
    expect(box.printed).toBe("The north cell is back.");
    expect(repeatLast(ollama.requests[1])).toBe("north restarted.");
  });

  example("packages-a2a-client-README-1", "prints the cards, and then an agent's updates", async (box) => {
    const steps = [{ state: "working", text: "Drawing…" }, { artifact: "42" }, { state: "completed" }];
    const agent = await box.keep(startMockAgent(() => steps, { name: "Dice" }));
    box.write("config.yaml", { "remote-agents": [{ name: "dice", url: agent.url }] });
    box.route(9900, agent.url);
    await box.import();
    expect(box.logged[0]).toMatchObject([{ Dice: { name: "Dice" } }]);
    expect(box.logged.slice(-3)).toEqual([
      ["working", "Drawing…"],
      ["working", "42"],
      ["completed", "42"],
    ]);
    expect(agent.messages).toMatchObject([{ text: "Draw a number" }]);
  });

  example("packages-core-README-1", "prints its greeting", async (box) => {
    await box.import();
    expect(box.printed).toBe("Hello, World.\n");
  });

  example("packages-llm-README-1", "prints the translation and the usage", async (box) => {
    const model = await box.model([{ text: "Bonjour", usage: { inputTokens: 5, outputTokens: 1 } }]);
    await box.import();
    expect(box.logged).toMatchObject([["Bonjour", { inputTokens: 5, outputTokens: 1 }]]);
    expect(textsOf(model.requests[0])).toEqual(["Translate into French.", "Good morning"]);
  });

  example("packages-mcp-bridge-README-1", "prints each tool", async (box) => {
    const net = await box.keep(startMockMcpServer({ reboot: { description: "Reboots a cell.", run: () => "" } }));
    box.route(8000, net.url);
    await box.import();
    expect(box.printed).toBe("reboot Reboots a cell.\n");
  });

  example("packages-prebuilt-README-1", "prints its tool's sum", async (box) => {
    const add = calling("add", { a: 1234, b: 5678 });
    await box.model((request) => (request.messages.length > 2 ? `It is ${repeatLast(request)}.` : add));
    await box.import();
    expect(box.printed).toBe("It is 6912.\n");
  });

  example("packages-testing-README-1", "prints the scripted call, and then an agent's answer", async (box) => {
    box.route(9900, (await serve(box, { graph: graphOf((text) => `${text}: 4`) })).url);
    await box.import();
    expect(box.logged).toMatchObject([
      [[{ name: "roll", args: { sides: 6 } }]],
      ["completed", "Roll a die: 4", [], { inputTokens: 0, outputTokens: 0 }],
    ]);
  });
});

describe("an example that only exports", () => {
  example("docs-concepts-2", "opens a ticket, and asks who takes it", async (box) => {
    const { openTicket } = await box.import();
    const client = await clientOf(box, { graph: graphOf(async (query) => (await openTicket({ query })).response) });
    const uuids = vi.spyOn(crypto, "randomUUID");
    onTestFinished(() => uuids.mockRestore());
    const waiting = await client.send("No signal");
    expect(waiting).toMatchObject({ state: "input-required", statusText: "Who should take it?" });
    const madeBeforeThePause = uuids.mock.results.map(({ value }) => value);
    const { text } = await client.reply(waiting, "Ada");
    expect(text).toMatch(/^Ticket \S+ on "No signal" goes to Ada\.$/);
    expect(madeBeforeThePause).toContain(text.split(" ")[1]);
  });

  example("docs-concepts-3", "prints a graph's status, and returns its result", async (box) => {
    const { answer } = await box.import();
    const graph = graphOf((text) => {
      currentRun().status("Thinking…");
      return `You said ${text}.`;
    });
    const result = await box.capture(() => answer(graph, "hello"));
    expect(result).toMatchObject({ taskStatus: "completed", content: "You said hello." });
    expect(box.printed).toBe("Thinking…\n");
  });

  example("docs-errors-1", "fails a task with its own message and code", async (box) => {
    const { requireCell } = await box.import();
    box.setEnv({ LOG_LEVEL: "silent" });
    const client = await clientOf(box, { graph: graphOf((cell) => requireCell({ cell }) ?? "Found.") });
    expect(await client.send("cell-1")).toMatchObject(completed("Found."));
    const failed = await client.send("mast");
    expect(failed).toMatchObject({ state: "failed", statusText: "There is no cell named mast." });
    expect(JSON.stringify(failed.metadata)).toContain("no_such_cell");
  });

  example("docs-observability-1", "logs with the task's id, and does nothing outside a task", async (box) => {
    const { noteRetune } = await box.import();
    const lines = [];
    const logger = pino({}, { write: (line) => lines.push(JSON.parse(line)) });
    const client = await clientOf(box, { graph: graphOf((cell) => noteRetune(cell) ?? "Done."), logger });
    noteRetune("outside");
    const { id } = await client.send("A1");
    expect(lines.filter(({ msg }) => msg === "Retuning.")).toMatchObject([{ cell: "A1", taskId: id }]);
  });

  example("docs-teams-1", "asks until the tilt fits its schema", async (box) => {
    const { chooseTilt } = await box.import();
    const client = await clientOf(box, { graph: graphOf(() => JSON.stringify(chooseTilt())) });
    const waiting = await client.send("Tilt A1");
    expect(waiting).toMatchObject({ state: "input-required", statusText: "Which tilt, in degrees?" });
    const stillWaiting = await client.reply(waiting, { resume: 16 });
    expect(stillWaiting.state).toBe("input-required");
    expect(await client.reply(stillWaiting, "6")).toMatchObject(completed('{"tilt":6}'));
  });

  example("docs-teams-2", "sets the power once that is approved", async (box) => {
    const { tools } = await box.import();
    const llm = new ScriptedModel([calling("set_power", { dbm: 30 }), "It is set."]);
    const client = await clientOf(box, { graph: new Agent({ llm, tools }) });
    const waiting = await client.send("Set the power to 30");
    expect(waiting.state).toBe("input-required");
    expect(await client.reply(waiting, "yes")).toMatchObject(completed("It is set."));
    expect(repeatLast(llm.requests[1])).toBe("Power is now 30 dBm.");
  });

  example("docs-workflows-3", "answers with the monitoring agent's report", async (box) => {
    const { CheckGraph } = await box.import();
    const monitor = await box.keep(startMockAgent(({ text }) => `${text} Slowly.`, { name: "Monitoring Agent" }));
    const config = { remoteAgents: [{ name: "monitor", url: monitor.url }] };
    const client = await clientOf(box, { graph: new CheckGraph(), config });
    expect(await client.send("A1")).toMatchObject(completed("How is A1 doing? Slowly."));
  });

  example("docs-workflows-4", "reports its progress, and summarizes the notes", async (box) => {
    const model = await box.model(["All is well."]);
    const { Summarize } = await box.import();
    class SummaryGraph extends AgentGraph {
      readonly state = AgentState.define(z.object({ notes: z.array(z.string()), summary: z.string().default("") }), {
        fromQuery: (query) => ({ notes: query.split(", ") }),
        toTaskResult: ({ summary }) => ({ taskStatus: summary ? "completed" : "working", content: summary }),
      });

      setup() {
        this.graphBuilder.addNode("summarize", new Summarize().asRunnable()).addEdge(START, "summarize");
      }
    }
    const client = await clientOf(box, { graph: new SummaryGraph() });
    const updates = [];
    for await (const update of client.stream("A1 is up, B2 is up")) updates.push(update);
    expect(updates.map(({ statusText }) => statusText)).toContain("Reading 2 notes…");
    expect(updates.at(-1)).toMatchObject(completed("All is well."));
    expect(repeatLast(model.requests[0])).toBe("A1 is up\nB2 is up");
  });

  /** Serves the example's store twice, and expects the second agent to have the first one's task. */
  async function expectTaskToOutliveAgent(box: Sandbox) {
    const start = async () => serve(box, { graph: graphOf(() => "Kept."), store: (await box.import()).store });
    const first = await start();
    const { id } = await new TestClient(first.url).send("Keep this");
    await first.close();
    expect(await new TestClient((await start()).url).get(id)).toMatchObject(completed("Kept."));
  }

  example("packages-store-sqlite-README-1", "keeps a task in the file that it names", async (box) => {
    await expectTaskToOutliveAgent(box);
    expect(existsSync("data/agent.db")).toBe(true);
  });

  example("packages-store-postgres-README-1", "asks for the database that it names", async (box) => {
    const postgres = await startPostgresThatHangsUp();
    box.route(5432, postgres.url);
    box.setEnv({ PGUSER: "example" });
    const { store } = await box.import();
    await expect(serve(box, { graph: graphOf(() => ""), store })).rejects.toMatchObject({ code: "store_unavailable" });
    expect(postgres.databases).toContain("agents");
  });

  example(
    "packages-store-postgres-README-1",
    "keeps a task in Postgres",
    async (box) => {
      const postgres = await startPostgresRelay(DATABASE_URL);
      box.route(5432, postgres.url);
      box.setEnv(postgres.env);
      await expectTaskToOutliveAgent(box);
    },
    { skip: !DATABASE_URL },
  );
});
