import { BradkError } from "@bradk/core";
import { ByteBudget } from "@bradk/core/runtime";
import type { FastifyReply } from "fastify";

/** Less than this is not counted, so that a cancel or a short reply is taken however much is held. */
const SMALL_BYTES = 16 * 1024;

/** Returns the function that counts a request's bytes until its response ends. It throws once all hold `max` together. */
export function heldBytes(max: number): (reply: FastifyReply, bytes: number) => void {
  const budget = new ByteBudget(max);
  const held = new WeakMap<FastifyReply, number>();
  return (reply, bytes) => {
    if (bytes < SMALL_BYTES || reply.raw.destroyed) return;
    const own = held.get(reply) ?? 0;
    if (!budget.tryTake(bytes, own)) {
      const limit = `max-bytes-in-flight is ${max}`;
      throw new BradkError("overloaded", `The agent is busy with large requests (${limit}). Try again shortly.`);
    }
    if (own === 0) reply.raw.once("close", () => budget.release(held.get(reply) ?? 0));
    held.set(reply, own + bytes);
  };
}
