// Each official client behind the same few actions and views, as a page would use it.
import { randomUUID } from "node:crypto";
import { HttpAgent } from "@ag-ui/client";
import { AbstractChat, DefaultChatTransport, lastAssistantMessageIsCompleteWithApprovalResponses } from "ai";
import { expect, onTestFinished, vi } from "vitest";

/** `HttpAgent` checks each event against the protocol's schemas and its order. What it only warns of fails the test. */
export function agUiPage(url, { as = "engineer", thread = randomUUID(), extra = {} } = {}) {
  const agent = new HttpAgent({
    url: `${url}/ag-ui`,
    threadId: thread,
    headers: { authorization: `Bearer ${as}-token` },
  });
  const warn = vi.spyOn(console, "warn");
  const quiet = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => {
    const warnings = [...warn.mock.calls];
    warn.mockRestore();
    quiet.mockRestore();
    expect(warnings).toEqual([]);
  });
  const events = [];
  agent.subscribe({ onEvent: ({ event }) => void events.push(event) });
  let error: string | undefined;
  const run = async (parameters = {}) => {
    error = undefined;
    await agent.runAgent({ forwardedProps: extra, ...parameters }).catch((thrown) => {
      error = thrown.message;
    });
    if (events.at(-1)?.type === "RUN_ERROR") error ??= events.at(-1).message;
  };
  const resume = (entry = {}) =>
    run({ resume: agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved", ...entry })) });
  const withRole = (wanted) => agent.messages.filter(({ role }) => role === wanted);
  return {
    agent,
    events,
    run,
    resume,
    say(content, id = randomUUID()) {
      agent.addMessage({ id, role: "user", content });
      return agent.pendingInterrupts.length > 0 ? resume() : run();
    },
    decide: (approved, editedArgs) => resume({ payload: { approved, editedArgs } }),
    comeBack: () => (agent.pendingInterrupts.length > 0 ? resume() : run()),
    stop: () => agent.abortRun(),
    error: () => error,
    texts: () => withRole("assistant").flatMap(({ content }) => content || []),
    statuses: () => events.filter(({ name }) => name === "status").map(({ value }) => value),
    summary: () => events.at(-1).metadata,
    question: () => agent.pendingInterrupts[0]?.metadata,
    calls: () =>
      withRole("assistant")
        .flatMap(({ toolCalls = [] }) => toolCalls)
        .map(({ id, function: { name, arguments: input } }) => {
          const result = withRole("tool").find(({ toolCallId }) => toolCallId === id);
          return { name, input: JSON.parse(input), outcome: result?.metadata.outcome, output: result?.content };
        }),
    everything: () => JSON.stringify(events),
  };
}

/** What `useChat` makes, with no framework. */
class Chat extends AbstractChat {
  constructor(init) {
    const state = {
      status: "ready",
      messages: [],
      pushMessage: (message) => state.replaceMessage(state.messages.length, message),
      popMessage: () => state.messages.pop(),
      replaceMessage(index, message) {
        state.messages = state.messages.toSpliced(index, 1, structuredClone(message));
      },
      snapshot: structuredClone,
    };
    super({ ...init, state });
  }
}

const OUTCOMES = { "output-available": "succeeded", "output-error": "failed", "output-denied": "refused" };

export function aiSdkPage(url, { as = "engineer", thread = randomUUID(), extra = {} } = {}) {
  const data = [];
  let finished = 0;
  const chat = new Chat({
    id: thread,
    transport: new DefaultChatTransport({
      api: `${url}/ai-sdk`,
      headers: { authorization: `Bearer ${as}-token` },
      body: extra,
    }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    onData: (part) => data.push(part),
    onFinish: () => finished++,
    onToolCall: () => expect.unreachable("The page was asked to run one of the agent's tools."),
  });
  const parts = (type) =>
    chat.messages.flatMap(({ role, parts }) =>
      role === "assistant" ? parts.filter((part) => part.type === type) : [],
    );
  const asked = () => parts("dynamic-tool").findLast(({ state }) => state === "approval-requested")?.approval;
  return {
    chat,
    parts,
    say: (text, id) => chat.sendMessage({ id, parts: [{ type: "text", text }] }),
    async decide(approved, edit) {
      const [{ id }, before] = [asked(), finished];
      await chat.addToolApprovalResponse({ id, approved, options: { body: edit && { edits: { [id]: edit } } } });
      await vi.waitUntil(() => finished > before, { interval: 2, timeout: 20_000 });
    },
    comeBack: () => chat.resumeStream(),
    stop: () => chat.stop(),
    error: () => chat.error?.message,
    texts: () => parts("text").flatMap(({ text, providerMetadata }) => (providerMetadata?.bradk.discarded ? [] : text)),
    statuses: () => data.filter(({ type }) => type === "data-status").map((part) => part.data),
    summary: () => chat.lastMessage.metadata,
    question: () => asked()?.descriptor ?? parts("data-question").at(-1)?.data,
    calls: () =>
      parts("dynamic-tool").map(({ toolName, input, state, output, errorText }) => ({
        name: toolName,
        input,
        outcome: OUTCOMES[state],
        output: output ?? errorText,
      })),
    everything: () => JSON.stringify([chat.messages, data]),
  };
}

export const PAGES = [
  ["AG-UI", agUiPage],
  ["the AI SDK", aiSdkPage],
];
