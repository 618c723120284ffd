import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";

/** Stands in for the project's bradk, which takes seconds to load. It imports the member as the real one does. */
const TEAM = `export const readTeam = async () => ({ members: [{ name: "net", kind: "server" }] });
export const memberFile = () => new URL("../../../server.ts", import.meta.url).href;
export const listenTeam = async () => ({ urls: await import(memberFile()), close() {} });`;

test("startTeam loads a team's TypeScript in a process that was given no loader", async () => {
  const cwd = mkdtempSync(join(tmpdir(), "bradk-loader-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const server = join(cwd, "node_modules/@bradk/a2a-server");
  mkdirSync(server, { recursive: true });
  writeFileSync(join(server, "package.json"), JSON.stringify({ exports: { "./team": "./team.mjs" } }));
  writeFileSync(join(server, "team.mjs"), TEAM);
  symlinkSync(realpathSync(join(import.meta.dirname, "../../../node_modules/tsx")), join(cwd, "node_modules/tsx"));
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ type: "module" }));
  // No Node can run an enum by stripping its types.
  writeFileSync(join(cwd, "server.ts"), "enum Place { here } export const net = Place[0];");
  const contents = `import { startTeam } from "../src/team/start-team.js";
    const team = await startTeam();
    console.log(team.urls.net);
    await team.close();`;
  await build({
    stdin: { contents, resolveDir: import.meta.dirname },
    outfile: join(cwd, "test.js"),
    bundle: true,
    platform: "node",
    format: "esm",
  });
  expect(execFileSync(process.execPath, ["test.js"], { cwd, encoding: "utf8" })).toBe("here\n");
});
