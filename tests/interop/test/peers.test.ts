import { randomBytes } from "node:crypto";
import { connectA2A } from "@bradk/a2a-client";
import { ScriptedModel, startModelServer, TestClient } from "@bradk/testing";
import { afterAll, beforeAll, describe, expect, it, onTestFailed, onTestFinished } from "vitest";
import { ourCaller, ourSupervisor, ourWorker, theirPeer } from "./agents.js";
import { pythonOf } from "./pythons.js";

const ANSWER = "An answer of several words, which comes from the model one at a time.";
const PICTURE = Buffer.concat([Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), randomBytes(100_000)]);
const picture = { raw: PICTURE.toString("base64"), mediaType: "image/png", filename: "cell.png" };
/** What the workers make of it. */
const plot = { raw: Buffer.from(PICTURE).reverse().toString("base64"), mediaType: "image/png" };

const PEERS = [
  { name: "Google ADK for Python", program: pythonOf("google-adk"), script: "python/adk_peer.py", confirms: true },
  {
    name: "Google ADK for JavaScript",
    script: "node/adk.js",
    mounts: [
      ["/new/jsonrpc-card", "says A2A 1.0, but it speaks 0.3"],
      ["/new/rest-card", "it answered HTTP 500"],
    ],
  },
  {
    name: "Mastra",
    script: "node/mastra.js",
    path: "/api/.well-known/theirs/agent-card.json",
    returnsFiles: false,
    clients: ["0.3", "1.0"].flatMap((protocolVersion) =>
      [false, true].map((streams) => ({ protocolVersion, streams })),
    ),
  },
  {
    name: "the A2A SDK for JavaScript",
    script: "node/sdk.js",
    mounts: [
      ["/agents/rest", undefined],
      ["/agents/old-card", "says A2A 0.3, but it speaks 1.0"],
      ["/agents/old-rest", "says A2A 0.3, but it speaks 1.0"],
    ],
  },
  {
    name: "the A2A SDK for Python",
    program: pythonOf("2026.10"),
    script: "python/sdk_peer.py",
    mounts: [["/agents/old-card", "says A2A 0.3, but it speaks 1.0"]],
  },
];

/** The script of Mastra's model. */
function theirScript({ messages }) {
  const { role, text, files } = messages.at(-1);
  if (role === "tool") return `Hello, ${text.replaceAll('"', "")}`;
  if (files?.length) return files[0].data === picture.raw ? "Here it is." : "That is another picture.";
  return text === "greet" ? { toolCalls: [{ name: "ask_name" }] } : { text: "It is 7.", tokenDelayMs: 5 };
}

let model;
let theirModel;
let ours;

beforeAll(async () => {
  model = await startModelServer(() => ({ text: ANSWER, tokenDelayMs: 5 }));
  theirModel = await startModelServer(theirScript);
  ours = await ourWorker(model);
});
afterAll(() => Promise.all([ours, model, theirModel].map((server) => server?.close())));

describe.each(PEERS)("$name", (kit) => {
  const { program = process.execPath, script, path = "", returnsFiles = true, clients = [{}], mounts = [] } = kit;
  let peer;

  beforeAll(async () => {
    peer = await theirPeer(program, script, { BASE_URL: theirModel.baseUrl });
  });
  afterAll(() => peer?.close());

  async function clientOf(starting) {
    onTestFailed(() => console.log(peer.log()));
    const running = await starting;
    onTestFinished(() => running.close());
    return new TestClient(running.url);
  }
  const relay = (at = path) => clientOf(ourCaller(peer.url + at, "a2a", "theirs"));

  it("passes the check of its card", async () => {
    expect(await (await connectA2A(peer.url + path)).probe()).toBeUndefined();
  });

  it("gives us its answer, and nothing of its thoughts or tool calls", async () => {
    const task = await (await relay()).send("Draw");
    expect(task).toMatchObject({ state: "completed", text: "It is 7.", data: [] });
    expect(task.metadata.usage_by_agent.theirs).toBeNull();
  });

  it("has its question relayed by us, and goes on with the reply", async () => {
    const client = await relay();
    const asked = await client.send("greet");
    expect(asked).toMatchObject({
      state: "input-required",
      question: { text: expect.stringContaining("Who are you?") },
    });
    expect(await client.reply(asked, "Ada")).toMatchObject({ state: "completed", text: "Hello, Ada" });
  });

  it.runIf(kit.confirms).each([
    ["yes", "It is restarted."],
    ["no", "It is refused."],
  ])("has its guarded tool put to our caller, who says %s", async (verdict, text) => {
    const client = await relay();
    const asked = await client.send("restart");
    expect(asked.question.text).toContain("May restart run with {}?");
    expect(await client.reply(asked, verdict)).toMatchObject({ state: "completed", text });
  });

  it("gets a caller's picture through our supervisor, and any file of its own comes back byte for byte", async () => {
    const llm = new ScriptedModel([{ toolCalls: [{ name: "call_theirs", args: { query: "Plot this" } }] }, "Plotted."]);
    const client = await clientOf(ourSupervisor(peer.url + path, llm));
    const task = await client.send([{ text: "Plot this" }, picture]);
    expect(llm.requests[1].messages.at(-1).text).toContain("Here it is.");
    expect(task.raw.task.artifacts[0].parts).toMatchObject([{ text: "Plotted." }, ...(returnsFiles ? [plot] : [])]);
  });

  it.for(mounts)("is reached through %s, where its card is wrong", async ([at, warning]) => {
    // Over 0.3's HTTP+JSON a part has no metadata, so ADK's thoughts come with its answer.
    expect((await (await relay(at)).send("Draw")).text).toContain("It is 7.");
    expect(await (await connectA2A(peer.url + at)).probe()).toEqual(warning && expect.stringContaining(warning));
  });

  it.each(clients)("as a caller %j, gets our answer once, and answers our question", async (options) => {
    onTestFailed(() => console.log(peer.log()));
    const say = (...texts) => peer.call({ url: ours.url, texts, ...options });
    expect(await say("Tell me")).toEqual([[ANSWER]]);
    expect(await say("greet", "Ada")).toEqual([["Who are you?"], ["Hello, Ada"]]);
  });
});
