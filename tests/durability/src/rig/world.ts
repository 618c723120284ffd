import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { listen } from "./listen.js";

/** One call of a model or tool, as the world saw it begin. */
export interface Call {
  /** `job.role.step`: the same whenever the same step runs again. */
  name: string;
  /** `model`, or the tool. */
  kind: string;
  /** The replica that made it. */
  replica: string;
  caller?: string;
  /** The user messages that a model was given. */
  history?: string[];
  /** A tool's idempotency key, in a chaos run. */
  key?: string;
  /** Whom the event that it took was for. */
  event?: string;
  /** Whether the agent hung up before it had the result. */
  aborted?: boolean;
}

/** A task that a replica has just been handed. */
export interface Handover {
  kind: "lease";
  replica: string;
  taskId: string;
  /** Whether an earlier run of it was cut short. */
  recovered: boolean;
  /** The calls whose results the store holds. */
  recorded: string[];
  /** Those of the waits that it last paused for. */
  deadlines?: number[];
}

/** A task that is about to make its first call, in a chaos run. */
export interface Start {
  role: string;
  taskId: string;
  /** Its message, which names its job. */
  query: string;
  /** The tick that started it. */
  scheduledAt?: string;
}

type News = Call | Handover | Start;

/** Tells the world some news, and waits until it lets the agent go on. */
export async function tell(world: string, news: News, signal?: AbortSignal): Promise<void> {
  await (await fetch(world, { method: "POST", body: JSON.stringify(news), signal })).text();
}

/** Everything outside the agents. It outlives their crashes, so it can count their calls, and hold one in flight. */
export class World {
  url = "";
  readonly calls: Call[] = [];
  /** A call returns when this has. */
  onCall: (call: Call) => unknown = () => {};
  onHandover: (handover: Handover) => void = () => {};
  onStart: (start: Start) => void = () => {};
  readonly #arrivals = new EventEmitter().setMaxListeners(0);
  readonly #holds = new Map<string, Promise<unknown>>();
  readonly #server = createServer(async (request, response) => {
    // Only `tell` posts here. A replica that is killed may leave half a request.
    const news = (await json(request).catch(() => undefined)) as News | undefined;
    if (news && "recorded" in news) this.onHandover(news);
    else if (news && "query" in news) this.onStart(news);
    else if (news) {
      response.on("close", () => Object.assign(news, { aborted: !response.writableEnded }));
      this.calls.push(news);
      const hold = this.#holds.get(news.name);
      this.#holds.delete(news.name);
      this.#arrivals.emit(news.name, news);
      await Promise.all([hold, this.onCall(news)]);
    }
    response.end();
  });

  async start(): Promise<this> {
    this.url = `http://127.0.0.1:${await listen(this.#server)}`;
    this.#server.keepAliveTimeout = 0;
    return this;
  }

  close(): void {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  /** Keeps the next call of this name in flight until it is released. */
  hold(name: string): { reached: Promise<Call>; release(): void } {
    let release = () => {};
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    this.#holds.set(name, released);
    return { reached: once(this.#arrivals, name).then(([call]) => call), release };
  }

  /** The steps that have begun for a job, in order, as `role.step`. */
  stepsOf(job: string): string[] {
    return this.calls.filter(({ name }) => name.startsWith(`${job}.`)).map(({ name }) => name.slice(job.length + 1));
  }

  count(kind: string): number {
    return this.calls.filter((call) => call.kind === kind).length;
  }
}
