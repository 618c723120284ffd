import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { AgentCard, ListTasksRequest, SendMessageRequest, type StreamResponse, type Task } from "@a2a-js/sdk";
import { JsonRpcTransportFactory, RestTransportFactory, type Transport } from "@a2a-js/sdk/client";
import { connectA2A } from "@bradk/a2a-client";
import { BradkError } from "@bradk/core";
import { TEAM_EXTENSION } from "@bradk/core/spi";
import { z } from "zod";
import type { AgentInfo, Call, Update } from "./page-api.js";
import { readEvent } from "./read-event.js";

const POLL_MS = 500;
const CONNECT_TIMEOUT_MS = 30_000;
const RUNNING = ["submitted", "working"];

const streams = z.object({ capabilities: z.object({ streaming: z.literal(true) }) });
const extensions = z.object({ capabilities: z.object({ extensions: z.array(z.object({ uri: z.string() })) }) });
const pythonUsage = z.object({ usage: z.object({ inference_time: z.number() }), usage_total: z.never().optional() });
const graph = z.object({ mermaid: z.string() });
const asEvent = (task: Task): StreamResponse => ({ payload: { $case: "task", value: task } });

/**
 * The playground's line to its one agent, in whichever A2A version and binding that speaks. It passes on every event
 * as it came, which an `A2AConnection` does not.
 */
export class AgentLine {
  private constructor(
    readonly info: AgentInfo,
    private readonly transport: Transport,
    private readonly tenant: string,
  ) {}

  /** Reads the card, and the graph if the agent shows it. */
  static async open(url: string, headers: Record<string, string>): Promise<AgentLine> {
    const signal = AbortSignal.timeout(CONNECT_TIMEOUT_MS);
    const { card, binding, protocolVersion, endpoint, tenant } = await connectA2A(url, { headers, signal });
    const address = endpoint.origin + endpoint.pathname;

    const fetchImpl: typeof fetch = async (input, init) => {
      const target = new URL(String(input));
      for (const [name, value] of endpoint.searchParams) target.searchParams.append(name, value);
      const all = new Headers(init?.headers);
      for (const [name, value] of Object.entries({ ...headers, "bradk-inspect": "1" })) all.set(name, value);
      if (protocolVersion === "1.0") all.set("a2a-version", "1.0");
      // A redirect would take the headers to some other server.
      const response = await fetch(target, { ...init, headers: all, redirect: "error" });
      if (response.status !== 401 && response.status !== 403) return response;
      await response.body?.cancel();
      const fix = "Start bradk dev with BRADK_TOKEN or --header.";
      throw new BradkError("unauthorized", `The agent refused the request (HTTP ${response.status}). ${fix}`);
    };
    const Factory = binding === "JSONRPC" ? JsonRpcTransportFactory : RestTransportFactory;
    const offer = AgentCard.fromJSON({
      supportedInterfaces: [{ url: address, protocolBinding: binding, protocolVersion }],
    });
    const transport = await new Factory({ fetchImpl, legacyCompat: { enabled: true } }).create(address, offer);

    const drawing = await fetchImpl(`${address.replace(/\/$/, "")}/bradk/graph`, { signal })
      .then((response) => response.json())
      .catch(() => undefined);
    const info: AgentInfo = {
      name: card.name,
      description: card.description ?? "",
      skills: (card.skills ?? []).map(({ name = "", description = "", examples = [] }) => ({
        name,
        description,
        examples: [...examples],
      })),
      address: address.replace(/\/$/, ""),
      protocol: `A2A ${protocolVersion}`,
      card,
      mermaid: graph.safeParse(drawing).data?.mermaid,
    };
    return new AgentLine(info, transport, tenant);
  }

  /** Makes a call. A task that is still running when its stream ends, or that has no stream, is polled. */
  async *call(call: Call, signal: AbortSignal): AsyncGenerator<Update> {
    let last: Update | undefined;
    let endsWithAnswer = false;
    for await (const event of this.#events(call, signal)) {
      const { payload } = event;
      endsWithAnswer = payload?.$case === "artifactUpdate" && (payload.value.lastChunk || !payload.value.append);
      const update = this.#read(event);
      if (update?.state) last = update;
      if (update) yield update;
    }
    if (call.action === "list") return;
    if (!last) throw new BradkError("remote_error", "The agent closed the stream without an answer.");
    if (endsWithAnswer && this.#mayBeOldPythonKit && RUNNING.includes(last.state ?? "")) {
      return yield { taskId: last.taskId, contextId: last.contextId, state: "completed" };
    }
    while (RUNNING.includes(last.state ?? "")) {
      await sleep(POLL_MS, undefined, { signal });
      const task = await this.transport.getTask({ tenant: this.tenant, id: last.taskId }, { signal });
      const update: Update = this.#read(asEvent(task)) ?? last;
      if (JSON.stringify(update) !== JSON.stringify(last)) yield update;
      last = update;
    }
  }

  /** The Python kit's 0.3 releases end their stream at the answer, and leave the task `working` for ever. */
  get #mayBeOldPythonKit(): boolean {
    const offered = extensions.safeParse(this.info.card).data?.capabilities.extensions ?? [];
    return this.info.protocol === "A2A 0.3" && !offered.some(({ uri }) => uri === TEAM_EXTENSION);
  }

  #read(event: StreamResponse): Update | undefined {
    const update = readEvent(this.info.name, event);
    const task = event.payload?.$case === "task" ? event.payload.value : undefined;
    if (update?.state !== "working" || !task?.artifacts?.length || !this.#mayBeOldPythonKit) return update;
    // With no stream to end, that kit's usage field gives it away.
    return pythonUsage.safeParse(task.metadata).success ? { ...update, state: "completed" } : update;
  }

  async *#events(call: Call, signal: AbortSignal): AsyncGenerator<StreamResponse> {
    const { transport, tenant } = this;
    const streaming = streams.safeParse(this.info.card).success;
    if (call.action === "list") {
      const request = ListTasksRequest.fromJSON({ tenant, pageSize: 50, includeArtifacts: true });
      yield* (await transport.listTasks(request, { signal })).tasks.map(asEvent);
    } else if (call.action === "send") {
      const { contextId, taskId, questionId, text, resume } = call;
      const parts = [text === undefined ? { data: { resume } } : { text }];
      // A bradk agent would otherwise take any message in the conversation for a reply, to a question never shown.
      const fresh = { [TEAM_EXTENSION]: { new_task: true } };
      const metadata = questionId ? { interrupt: { id: questionId } } : contextId && !taskId ? fresh : undefined;
      const message = { messageId: randomUUID(), role: "ROLE_USER", contextId, taskId, parts, metadata };
      // Without a stream, only an answer that comes at once gives the id that Cancel needs.
      const request = SendMessageRequest.fromJSON({
        tenant,
        message,
        configuration: { returnImmediately: !streaming && !taskId },
      });
      if (streaming) return yield* transport.sendMessageStream(request, { signal });
      const result = await transport.sendMessage(request, { signal });
      yield "messageId" in result ? { payload: { $case: "message", value: result } } : asEvent(result);
    } else if (call.action === "cancel") {
      yield asEvent(await transport.cancelTask({ tenant, id: call.taskId, metadata: undefined }, { signal }));
    } else {
      const request = { tenant, id: call.taskId };
      try {
        if (streaming) return yield* transport.resubscribeTask(request, { signal });
      } catch {
        // A task that has ended has no stream. Any other fault is met again below.
      }
      yield asEvent(await transport.getTask(request, { signal }));
    }
  }
}
