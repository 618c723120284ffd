import { afterEach, describe, expect, it, vi } from "vitest";
import { backoffMs, Outage, parseRetryAfter, sleep } from "../src/spi.js";

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

describe("an outage", () => {
  const socketError = (fields: object) => Object.assign(new Error("no luck"), fields);

  it("knows that a request which never connected did not arrive", () => {
    const refused = socketError({ code: "ECONNREFUSED" });
    for (const error of [refused, new AggregateError([refused]), socketError({ syscall: "connect" })]) {
      expect(Outage.from(error)).toMatchObject({ message: "no luck", mayHaveArrived: false });
    }
  });

  it("takes any other request to have perhaps arrived", () => {
    expect(Outage.from(socketError({ code: "ECONNRESET" })).mayHaveArrived).toBe(true);
    expect(Outage.from("odd").mayHaveArrived).toBe(true);
  });
});

describe("Retry-After", () => {
  it.each([
    ["12", 12_000],
    [" 0.5 ", 500],
    ["12s", 12_000],
    [0, 0],
    ["Wed, 01 Jan 2025 00:00:30 GMT", 30_000],
    ["Tue, 31 Dec 2024 00:00:00 GMT", undefined],
    ["soon", undefined],
    ["", undefined],
    [undefined, undefined],
  ])("reads %j as %j ms", (header, ms) => {
    vi.useFakeTimers({ now: Date.UTC(2025, 0, 1) });
    expect(parseRetryAfter(header)).toBe(ms);
  });
});

describe("back-off", () => {
  it("grows up to its limit", () => {
    const waits = [1, 2, 3, 4, 5000].map((tries) => backoffMs(tries, { firstMs: 500, maxMs: 3000 }));
    expect(waits).toEqual([500, 1000, 2000, 3000, 3000]);
    expect(backoffMs(3, { firstMs: 100, factor: 1.5 })).toBe(225);
  });

  it("takes off no more than its jitter", () => {
    vi.spyOn(Math, "random").mockReturnValue(1);
    expect(backoffMs(1, { firstMs: 1000, jitter: 0.25 })).toBe(750);
  });

  it("stops sleeping with the signal's reason, and leaves no timer", async () => {
    vi.useFakeTimers();
    const stop = new AbortController();
    const asleep = sleep(Infinity, stop.signal);
    await vi.advanceTimersByTimeAsync(1000);
    stop.abort("enough");
    await expect(asleep).rejects.toBe("enough");
    expect(vi.getTimerCount()).toBe(0);
  });
});
