import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { tool } from "@langchain/core/tools";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { startMockAgent, startMockMcpServer, startModelServer, TestClient, withCassette } from "../src/index.js";

let file;
beforeEach(async () => {
  const folder = await mkdtemp(join(tmpdir(), "bradk-cassette-"));
  file = join(folder, "cassettes", "test.yaml");
  return () => rm(folder, { recursive: true });
});

/** Records `talk(url)` against a server, which is then closed. The result replays a `talk`. */
async function recorded(starting, talk, options = {}) {
  const server = await starting;
  const run = (talk, record, more) =>
    withCassette(file, async (cassette) => talk(await cassette.proxy("up", server.url)), {
      record,
      ...(more ?? options),
    });
  const result = await run(talk, true).finally(() => server.close());
  return {
    result,
    text: await readFile(file, "utf8"),
    replay: (again = talk, more = undefined) => run(again, false, more),
  };
}

const post = (url, body, headers = {}) => fetch(url, { method: "POST", headers, body: JSON.stringify(body) });
const chatting = (content, more = {}) => ({ model: "m", messages: [{ role: "user", content }], ...more });
const chat = async (url, content, headers = {}) =>
  (await (await post(`${url}/v1/chat/completions`, chatting(content), headers)).json()).choices[0].message.content;
const echo = () => startModelServer(({ messages }) => `You said ${messages.at(-1).text}`);

describe("a model's calls", () => {
  test.each([
    ["/v1/chat/completions", chatting("hi", { stream: true })],
    ["/v1/chat/completions", chatting("hi")],
    ["/v1/messages", chatting("hi", { stream: true, max_tokens: 9 })],
    ["/api/chat", chatting("hi", { stream: true })],
    ["/v1beta/models/m:streamGenerateContent?alt=sse", { contents: [{ role: "user", parts: [{ text: "hi" }] }] }],
  ])("%s replays as it was sent (%#)", async (path, body) => {
    const { result, replay } = await recorded(startModelServer(["Grüße,\n two  lines"]), async (url) => {
      const response = await post(url + path, body);
      const text = (await response.text()).replaceAll("\r", "");
      return { status: response.status, type: response.headers.get("content-type"), text };
    });
    expect(result).toMatchObject({ status: 200, text: expect.stringContaining("Grüße") });
    expect(await replay()).toEqual(result);
  });

  test("the same call gets its answers in order, failures too", async () => {
    const script = [{ error: { status: 429, retryAfter: 2 } }, "first", "second"];
    const { replay } = await recorded(startModelServer(script), async (url) => {
      const { status, headers } = await post(`${url}/v1/chat/completions`, chatting("hi"));
      return [status, headers.get("retry-after"), await chat(url, "hi"), await chat(url, "hi")];
    });
    expect(await replay()).toEqual([429, "2", "first", "second"]);
  });

  test("concurrent calls match by content, even where only a fixed id tells them apart", async () => {
    const asks = Array.from({ length: 20 }, (_, n) => (n % 2 ? `cell ${n}` : `order ${randomUUID()}`));
    const talk = (list) => (url) => Promise.all(list.map((ask) => chat(url, ask)));
    const { replay } = await recorded(echo(), talk(asks));
    expect(await replay(talk(asks.toReversed()))).toEqual(asks.toReversed().map((ask) => `You said ${ask}`));
  });

  test("ids, times and ignored text may differ, and an id that is echoed is this run's", async () => {
    const talk = (id, time, pid) => (url) => chat(url, `Ticket ${id} at ${time} by pid ${pid}`);
    const { replay } = await recorded(echo(), talk(randomUUID(), "2020-01-02T03:04:05Z", 1), { ignore: [/pid \d+/] });
    const id = randomUUID();
    expect(await replay(talk(id, new Date().toISOString(), 22))).toContain(`You said Ticket ${id} at`);
  });

  test("a stream that its caller left stays open in a replay", async () => {
    const script = [{ text: "one two three", cutAfterTokens: 1, hang: true }];
    const { text, replay } = await recorded(startModelServer(script), async (url) => {
      let seen = "";
      for await (const chunk of (await post(`${url}/v1/chat/completions`, chatting("hi", { stream: true }))).body) {
        seen += Buffer.from(chunk);
        if (seen.includes("one")) return "left";
      }
      return "ended";
    });
    expect(text).toContain("unfinished: left open");
    expect(await replay()).toBe("left");
  });
});

describe("a run that differs", () => {
  const prompt = (rule) => `You tune cells.\n${rule}\nAnswer briefly.`;

  test("a changed prompt fails with a diff from the nearest call, even if the test swallows the error", async () => {
    const { replay } = await recorded(echo(), async (url) => [
      await chat(url, "Other"),
      await chat(url, prompt("Be careful.")),
    ]);
    const error = await replay((url) => chat(url, prompt("Be bold.")).catch(() => {})).catch((error) => error);
    expect(error.message).toContain(`The run does not match ${file}. "up" got POST /v1/chat/completions`);
    expect(error.message).toMatch(/^ +You tune cells\.\n- +Be careful\.\n\+ +Be bold\.\n +Answer briefly\.$/m);
    expect(error.message).toContain("BRADK_RECORD=1");
  });

  test("one call more or one fewer fails, and the test's own failure comes through", async () => {
    const { replay } = await recorded(echo(), (url) => chat(url, "hi"));
    await expect(replay(async (url) => [await chat(url, "hi"), await chat(url, "hi")])).rejects.toThrow(
      "recorded only 1",
    );
    await expect(replay(async () => {})).rejects.toThrow('were not made:\n\n"up": POST /v1/chat/completions');
    await expect(replay(() => Promise.reject(new Error("my own")))).rejects.toThrow(/^my own$/);
  });
});

describe("the file", () => {
  test("a missing or broken one says how to record, and BRADK_RECORD=1 does", async () => {
    onTestFinished(() => vi.unstubAllEnvs());
    const run = () => withCassette(file, async ({ recording }) => recording);
    vi.stubEnv("BRADK_RECORD", "");
    await expect(run()).rejects.toThrow(/There is no cassette at .* BRADK_RECORD=1/);
    vi.stubEnv("BRADK_RECORD", "1");
    expect(await run()).toBe(true);
    vi.stubEnv("BRADK_RECORD", "");
    expect(await run()).toBe(false);
    for (const text of ["", "a: [", "version: 2", "{ version: 1, recordedAt: 2020-01-01, tracks: { up: {} } }"]) {
      await writeFile(file, text);
      await expect(run()).rejects.toThrow("is not a cassette");
    }
  });

  test("it is not written when the test fails or a server is down", async () => {
    const gone = await echo();
    await gone.close();
    await expect(recorded(gone, (url) => chat(url, "hi").catch(() => {}))).rejects.toThrow(
      `"up" at ${gone.url} did not answer`,
    );
    await expect(recorded(echo(), () => Promise.reject(new Error("my own")))).rejects.toThrow("my own");
    expect(existsSync(file)).toBe(false);
  });

  test("recording again changes it only if the conversation has changed", async () => {
    const talk = (asks) => async (url) => {
      for (const ask of asks) await chat(url, `${ask} ${randomUUID()}`);
    };
    const { text } = await recorded(echo(), talk(["a", "b"]));
    expect((await recorded(echo(), talk(["b", "a"]))).text).toBe(text);
    expect((await recorded(startModelServer(["new", "words"]), talk(["a", "b"]))).text).toContain("content: words");
  });

  test.each([
    ["a tool's parameter", (id) => ({ tools: [{ function: { name: "a", parameters: { id: { title: id } } } }] })],
    ["a data part", (id) => ({ message: { parts: [{ data: { id } }] } })],
  ])("recording again takes up a change to %s that is named id", async (_, fields) => {
    const talk = (id) => async (url) => (await post(`${url}/v1/chat/completions`, chatting("hi", fields(id)))).status;
    await recorded(echo(), talk("old"));
    expect(await (await recorded(echo(), talk("new"))).replay()).toBe(200);
  });

  test("it holds no value of a field that is named like a secret, whatever its prefix", async () => {
    const names = ["db_password", "openaiApiKey", "secret_key", "private_key", "token", "session_token", "credentials"];
    const fields = Object.fromEntries(names.map((name) => [name, `${name}-HUSH`]));
    const said = JSON.stringify({ ...fields, password: 'a"quoted"HUSH', next_page_token: "page-two-of-ten" });
    const { text } = await recorded(echo(), (url) => chat(url, said));
    expect(text).not.toContain("HUSH");
    expect(text).toContain("page-two-of-ten");
  });

  test("it holds no secret, and replays where the secrets are others", async () => {
    onTestFinished(() => vi.unstubAllEnvs());
    const talk = (mark) => async (url) => {
      const [header, query, variable, named, field] = ["header", "query", "variable", "named", "field"].map(
        (name) => `${name}-${mark}`,
      );
      const body = chatting(`${header} ${query} ${variable} ${named} {"password": "${field}"}`, { stream: true });
      const response = await post(`${url}/v1/chat/completions?key=${query}&v=2`, body, {
        authorization: `Bearer ${header}`,
      });
      return Array.from((await response.text()).matchAll(/"content":"(.*?)"/g), ([, token]) => token).join("");
    };
    vi.stubEnv("MY_API_KEY", "variable-HUSH");
    const model = startModelServer(["The phrase is open HUSH sesame, and header-HUSH."]);
    const { text, replay } = await recorded(model, talk("HUSH"), {
      secrets: ["named-HUSH", "open HUSH sesame", undefined],
    });
    expect(text).not.toMatch(/HUSH|sesame/);
    expect(text).toContain("path: /v1/chat/completions?v=2");
    vi.unstubAllEnvs();
    expect(await replay(talk("other"), {})).toBe("The phrase is [secret], and [secret].");
  });
});

test("a cookie that a server sets is hidden where it appears, and its attributes are not", async () => {
  const headers = { "set-cookie": "session=cookie-HUSH; Path=/not/hidden" };
  const server = startMockAgent(() => "", {
    intercept: () => ({ status: 200, headers, body: "cookie-HUSH /not/hidden" }),
  });
  const { replay } = await recorded(server, async (url) => (await fetch(url)).text());
  expect(await replay()).toBe("[secret] /not/hidden");
});

test("an MCP server's tools, progress and errors replay, however often they are listed", async () => {
  let reads = 0;
  const read = async (_args, { progress }) => {
    await progress("reading");
    return `read ${++reads}`;
  };
  const talk = (listings) => async (url) => {
    const client = new Client({ name: "test", version: "1" });
    await client.connect(new StreamableHTTPClientTransport(new URL(url)));
    const seen = [];
    for (let n = 0; n < listings; n++) seen[0] = (await client.listTools()).tools[0].name;
    const onprogress = ({ message }) => seen.push(message);
    for (const name of ["read", "read", "nothing"]) {
      const result = client.callTool({ name, arguments: { id: 7 } }, undefined, { onprogress });
      seen.push(
        await result.then(
          ({ content }) => content[0].text,
          ({ code }) => code,
        ),
      );
    }
    await client.close();
    return seen;
  };
  const { replay } = await recorded(startMockMcpServer({ read }), talk(1));
  expect(await replay(talk(3))).toEqual(["read", "reading", "read 1", "reading", "read 2", -32602]);
});

test("an agent's tasks replay under this run's context ids, and two equal replies reach their own", async () => {
  const asked = new Map();
  const agent = startMockAgent(({ taskId, contextId, text }) => {
    if (taskId) return `Tuned ${asked.get(contextId)}.`;
    asked.set(contextId, text);
    return [{ state: "input-required", text: "Sure?" }];
  });
  const last = async (views) => (await Readable.from(views).toArray()).at(-1);
  const talk = (order) => async (url) => {
    const client = new TestClient(url);
    expect(JSON.stringify(await client.card())).toContain(url);
    const contexts = [randomUUID(), randomUUID()];
    const waiting = await Promise.all(contexts.map((contextId, n) => last(client.stream(`cell-${n}`, { contextId }))));
    expect(waiting.map(({ contextId }) => contextId)).toEqual(contexts);
    const answers = [];
    for (const n of order) answers.push((await last(client.stream("yes", { taskId: waiting[n].id }))).text);
    return answers;
  };
  const { replay } = await recorded(agent, talk([0, 1]));
  expect(await replay(talk([1, 0]))).toEqual(["Tuned cell-1.", "Tuned cell-0."]);
});

describe("a tool in the process", () => {
  let runs = 0;
  const draw = tool(
    ({ most }) => {
      runs++;
      if (most < 0) throw new Error("Too low.");
      return Math.random() * most;
    },
    { name: "draw", schema: z.object({ most: z.number().default(1) }) },
  );
  const run = (record, most) =>
    withCassette(
      file,
      async (cassette) => {
        cassette.tool(draw);
        return [await draw.invoke({ most }), await draw.invoke({}), await draw.invoke({ most: -1 }).catch(String)];
      },
      { record },
    );

  test("its results and errors replay without running it, and afterwards it is itself again", async () => {
    const results = await run(true, 6);
    runs = 0;
    expect(await run(false, 6)).toEqual([results[0], results[1], "Error: Too low."]);
    await expect(run(false, 7)).rejects.toThrow(/^- +most: 6\n\+ +most: 7$/m);
    expect(runs).toBe(0);
    await draw.invoke({});
    expect(runs).toBe(1);
  });

  test("two cassettes cannot hold it at once", async () => {
    const both = async (cassette) => {
      cassette.tool(draw);
      await run(true, 6);
    };
    await expect(withCassette(file, both, { record: true })).rejects.toThrow("draw is in a cassette already");
  });
});
