import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";

test("the compiler takes the right graphs in graph.test-d.ts, and refuses each mistake there", () => {
  const tsc = spawnSync(process.execPath, ["../node_modules/typescript/bin/tsc"], {
    cwd: import.meta.dirname,
    encoding: "utf8",
  });
  expect({ status: tsc.status, stdout: tsc.stdout }).toEqual({ status: 0, stdout: "" });
}, 180_000);
