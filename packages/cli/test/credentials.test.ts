import { join } from "node:path";
import { startMockAgent } from "@bradk/testing";
import { expect, it } from "vitest";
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
