import { type Readable, Transform } from "node:stream";
import { BradkError, type Settings } from "@bradk/core";
import { ByteBudget, RateLimited } from "@bradk/core/runtime";
import type { FastifyReply, FastifyRequest } from "fastify";

/** Counts the bytes that requests hold until their responses end, and refuses those past `max-bytes-in-flight`. */
export class HeldBytes {
  readonly #budget: ByteBudget;
  readonly #held = new WeakMap<FastifyReply, number>();
  readonly #byCaller = new Map<string, number>();

  constructor(
    private readonly limits: Settings["limits"],
    private readonly callerOf: (request: FastifyRequest) => string,
  ) {
    this.#budget = new ByteBudget(limits.maxBytesInFlight);
  }

  /** Raises what a request holds to `bytes` in all. Returns the refusal if there is no room for that. */
  hold(reply: FastifyReply, bytes: number): BradkError | undefined {
    const own = this.#held.get(reply);
    if (bytes < ByteBudget.SMALL || bytes <= (own ?? 0) || reply.raw.destroyed) return undefined;
    const others = (this.#byCaller.get(this.callerOf(reply.request)) ?? 0) - (own ?? 0);
    const { maxBytesInFlight: callersMax = Infinity } = this.limits.perCaller;
    if (others > 0 && others + bytes > callersMax)
      return new RateLimited(`You have too many large requests (per-caller.max-bytes-in-flight is ${callersMax}).`, 1);
    if (!this.#budget.tryTake(bytes, own)) {
      const limit = `max-bytes-in-flight is ${this.limits.maxBytesInFlight}`;
      return new BradkError("overloaded", `The agent is busy with large requests (${limit}). Try again shortly.`);
    }
    if (own === undefined) reply.raw.once("close", () => this.#release(reply));
    this.#note(reply, bytes);
    return undefined;
  }

  /** Counts a body as it arrives. One that is refused is read to its end, or its sender might not get the refusal. */
  counted({ headers }: FastifyRequest, reply: FastifyReply, body: Readable): Readable {
    const declared = headers["transfer-encoding"] ? undefined : Number(headers["content-length"] ?? 0);
    if (declared !== undefined && (declared < ByteBudget.SMALL || declared > this.limits.maxBodyBytes)) return body;
    let bytes = 0;
    let refusal: BradkError | undefined;
    const counter = new Transform({
      transform: (chunk: Buffer, _encoding, next) => {
        bytes += chunk.length;
        refusal ??= this.hold(reply, bytes);
        if (!refusal) return next(null, chunk);
        this.#release(reply);
        next(bytes > this.limits.maxBodyBytes ? refusal : null);
      },
      flush: (done) => done(refusal),
    });
    // Whoever reads the body hears of an error. With no reader, as after another refusal, it does not matter.
    counter.on("error", () => {});
    return body.on("error", (error) => counter.destroy(error)).pipe(counter);
  }

  #release(reply: FastifyReply): void {
    this.#budget.release(this.#held.get(reply) ?? 0);
    this.#note(reply, 0);
  }

  #note(reply: FastifyReply, bytes: number): void {
    const caller = this.callerOf(reply.request);
    const total = (this.#byCaller.get(caller) ?? 0) + bytes - (this.#held.get(reply) ?? 0);
    if (total > 0) this.#byCaller.set(caller, total);
    else this.#byCaller.delete(caller);
    this.#held.set(reply, bytes);
  }
}
