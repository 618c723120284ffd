import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { startTeam } from "@bradk/testing";
import { expect, onTestFinished, test } from "vitest";
import { bundled } from "../../../vitest.bundled.js";

const directory = join(import.meta.dirname, "..");

test("the cases of approvals.yaml pass", async () => {
  const tokens = { ENGINEER_TOKEN: "token-of-the-engineer", LEAD_TOKEN: "token-of-the-lead" };
  const team = await startTeam({ directory, env: tokens });
  onTestFinished(team.close);
  const bradk = await bundled(join(directory, "../../packages/cli/src/main.ts"));
  const args = [bradk, "eval", "approvals.yaml", "--url", team.urls.supervisor];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: directory, env: tokens });
  expect(stdout).toContain("3 passed, 0 failed");
});
