import { join } from "node:path";
import { startMockAgent } from "@bradk/testing";
import { expect, it, onTestFinished, vi } from "vitest";
import { folder, inProcess, kept, radioAgent } from "./rig.js";

it.each([
  ["a bradk agent", () => radioAgent({ config: { auth: { tokens: { ops: "ops-token" } } } })],
  ["a gateway that guards the card too", () => kept(startMockAgent(() => "", { intercept: () => ({ status: 401 }) }))],
])("each command names BRADK_TOKEN when %s answers 401", async (_what, start) => {
  const { url } = await start();
  const cases = join(folder({ "cases.yaml": { cases: [{ name: "hello", turns: [{ say: "hi" }] }] } }), "cases.yaml");
  for (const args of [
    ["chat", url, "hi"],
    ["chat", url, "hi", "--json"],
    ["tasks", url, "list"],
    ["tasks", url, "cancel", "some-task"],
    ["inbox", url],
    ["eval", cases, "--url", url],
  ]) {
    const said = await inProcess(args).then(({ stdout, stderr }) => stdout + stderr, String);
    expect(said, args.join(" ")).toContain("BRADK_TOKEN");
  }
});

it("eval names the caller instead, where that has a token of its own", async () => {
  const { url } = await radioAgent({ config: { auth: { tokens: { ops: "ops-token" } } } });
  vi.stubEnv("LEAD_TOKEN", "a-wrong-token");
  onTestFinished(() => void vi.unstubAllEnvs());
  const callers = { lead: { "token-env": "LEAD_TOKEN" } };
  const suite = { callers, cases: [{ name: "hello", as: "lead", turns: [{ say: "hi" }] }] };
  const { stdout, stderr } = await inProcess([
    "eval",
    join(folder({ "cases.yaml": suite }), "cases.yaml"),
    "--url",
    url,
  ]);
  expect(stdout + stderr).toContain("does not take the token of lead");
  expect(stdout + stderr).not.toContain("BRADK_TOKEN");
});
