import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { AgentConfig } from "@bradk/core";
import { expect, test } from "vitest";
import { FIXTURES } from "./sandbox.js";

test("the fixtures are as they were released", () => {
  const hash = createHash("sha256");
  for (const file of readdirSync(FIXTURES, { recursive: true }).sort())
    if (statSync(join(FIXTURES, file)).isFile()) hash.update(`${file}\0${readFileSync(join(FIXTURES, file))}\0`);
  expect(hash.digest("hex"), "Undo the change to fixtures/0.1.0").toBe(
    "6dae524d9925a5e7da49de6a15bdb2e51448719c153237cca6e96270a5d9ac18",
  );
});

test("every released program compiles against today's source", () => {
  // With several threads, each would check the packages' types again.
  const args = ["node_modules/typescript/bin/tsc", "-p", "tsconfig.fixtures.json", "--singleThreaded"];
  const tsc = spawnSync(process.execPath, args, { cwd: join(import.meta.dirname, ".."), encoding: "utf8" });
  expect({ status: tsc.status, stdout: tsc.stdout }).toEqual({ status: 0, stdout: "" });
}, 180_000);

test.for(readdirSync(join(FIXTURES, "configs")))("%s loads, with no warning", async (file) => {
  const env = {
    ALICE_TOKEN: "the-token-of-alice",
    COLLECTOR_KEY: "the-collector-key",
    DATABASE_URL: "postgres://localhost/agents",
    NET_TOKEN: "the-network-token",
  };
  const warnings = [];
  const logger = { warn: (_fields, message) => warnings.push(message) };
  await AgentConfig.load({ path: join(FIXTURES, "configs", file), env, logger, connect: false });
  expect(warnings).toEqual([]);
});
