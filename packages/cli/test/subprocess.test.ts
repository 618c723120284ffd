import { expect, test } from "vitest";
import { Subprocess } from "../src/process/subprocess.js";

const node = (script, options = {}) => new Subprocess(process.execPath, ["-e", script], options);

test("it keeps the end of the output, and says how the program ended", async () => {
  const child = node('process.stderr.write("x".repeat(5000) + "end"); process.exitCode = 3');
  expect([await child.closed, child.ending, child.output.length]).toEqual([false, "exit code 3", 4000]);
  expect(child.output).toMatch(/end$/);
  expect(await node("").closed).toBe(true);
});

test("a program that does not exist ends with the reason, and can be stopped", async () => {
  const child = new Subprocess("no-such-program", [], {});
  await child.stop(10);
  expect([await child.closed, child.output]).toEqual([false, expect.stringContaining("ENOENT")]);
});

test.each([false, true])("a program that ignores SIGTERM is killed (detached: %s)", async (detached) => {
  const child = node('process.on("SIGTERM", () => {}); setInterval(() => {}, 1000); console.log("up")', { detached });
  await expect.poll(() => child.output, { timeout: 50_000 }).toBe("up\n");
  await child.stop(50);
  await child.closed;
  expect(child.ending).toBe("SIGKILL");
});
