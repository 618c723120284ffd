import { afterEach, describe, expect, it, vi } from "vitest";
import { backoffMs, ConnectionMonitor, mergeHeaders, Outage, parseRetryAfter, sleep } from "../src/spi.js";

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

describe("a connection monitor", () => {
  const timeoutError = (cause: unknown) => new Error("silent", { cause });

  it("times out from the last sign of life, and not while it is paused or once it is released", () => {
    vi.useFakeTimers();
    const [heard, paused, released] = [1, 2, 3].map(() => new ConnectionMonitor({ timeoutMs: 100, timeoutError }));
    paused.paused = true;
    released.release();
    vi.advanceTimersByTime(90);
    heard.heard();
    vi.advanceTimersByTime(90);
    expect(heard.signal.aborted).toBe(false);
    vi.advanceTimersByTime(10);
    expect([heard, paused, released].map(({ signal }) => signal.aborted)).toEqual([true, false, false]);
  });

  it("stops with its signal's reason, at once or after it has lingered", () => {
    vi.useFakeTimers();
    const stop = new AbortController();
    const options = { timeoutMs: 100, timeoutError, signal: stop.signal };
    const monitors = [0, 50, Infinity].map((ms) => new ConnectionMonitor({ ...options, lingerMs: () => ms }));
    const reasons = () => monitors.map(({ signal }) => signal.reason?.message);
    stop.abort(new Error("enough"));
    expect(reasons()).toEqual(["enough", undefined, undefined]);
    vi.advanceTimersByTime(50);
    expect(reasons()).toEqual(["enough", "enough", undefined]);
    vi.advanceTimersByTime(50);
    expect([reasons()[2], vi.getTimerCount()]).toEqual(["silent", 0]);
  });

  it("retries through outages until the time-out, which is told the last one", async () => {
    const outage = new Outage("down", false);
    const request = vi.fn(() => Promise.reject(outage));
    const monitor = new ConnectionMonitor({ timeoutMs: 200, timeoutError });
    await expect(monitor.retry(request)).rejects.toMatchObject({ message: "silent", cause: outage });
    expect(request.mock.calls.length).toBeGreaterThan(1);
  });

  it("throws an outage that is not to be waited out", async () => {
    const monitor = new ConnectionMonitor({ timeoutMs: 9000, timeoutError, shouldRetry: (_, waitMs) => waitMs < 5000 });
    await expect(monitor.backOff(new Outage("busy", false, 5000))).rejects.toThrow("busy");
    monitor.release();
  });
});

it("of two headers with one name, the later wins", () => {
  expect(mergeHeaders({ Token: "a", B: "b" }, undefined, new Headers({ token: "c" }))).toEqual({ token: "c", b: "b" });
});
