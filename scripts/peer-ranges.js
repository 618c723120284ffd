// Runs core's suite at the floor and at the newest release of each of its peer ranges, in a temporary copy.
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { manifestIn, ROOT, stop } from "./workspace.js";

/** Core, the doubles that its tests use, and the workspace's settings. */
const COPIED = [
  "packages/core",
  "packages/testing",
  "package.json",
  "pnpm-lock.yaml",
  "pnpm-workspace.yaml",
  "tsconfig.base.json",
  "tsconfig.json",
  "vitest.shared.ts",
];

function floorOf(name, range) {
  return /^[\^~](\d+\.\d+\.\d+)$/.exec(range)?.[1] ?? stop(`The range of ${name} must be ^X.Y.Z or ~X.Y.Z.`);
}

function newestOf(name, range) {
  const json = execFileSync("npm", ["view", `${name}@${range}`, "version", "--json"], { encoding: "utf8" });
  const byNumber = (a, b) => a.localeCompare(b, "en", { numeric: true });
  return [JSON.parse(json)].flat().sort(byNumber).at(-1);
}

/** Whether the suite passes when every package in the copy gets these versions. */
function passesWith(versions) {
  const copy = mkdtempSync(join(tmpdir(), "bradk-peers-"));
  const succeeds = (cwd, ...args) => spawnSync("npx", args, { cwd, stdio: "inherit" }).status === 0;
  try {
    const filter = (path) => !["node_modules", "dist"].includes(basename(path));
    for (const path of COPIED) cpSync(join(ROOT, path), join(copy, path), { recursive: true, filter });
    const workspace = join(copy, "pnpm-workspace.yaml");
    const overrides = versions.map(([name, version]) => `\n  "${name}": ${version}`).join("");
    writeFileSync(workspace, readFileSync(workspace, "utf8").replace(/^overrides:$/m, `overrides:${overrides}`));
    if (!succeeds(copy, "-y", manifestIn(ROOT).packageManager, "install", "--no-frozen-lockfile")) return false;
    const core = join(copy, "packages/core");
    const installed = ([name, version]) => manifestIn(join(core, "node_modules", name)).version === version;
    if (!versions.every(installed)) throw new Error("pnpm did not install the versions that it was asked for.");
    return succeeds(core, "vitest", "run", "--reporter=dot");
  } finally {
    rmSync(copy, { recursive: true, force: true });
  }
}

const peers = Object.entries(manifestIn(join(ROOT, "packages/core")).peerDependencies);
const results = Object.entries({ floor: floorOf, newest: newestOf }).map(([end, versionOf]) => {
  const versions = peers.map(([name, range]) => [name, versionOf(name, range)]);
  return { end, versions, passed: passesWith(versions) };
});
for (const { end, versions, passed } of results) {
  console.log(`${passed ? "Passed" : "FAILED"} at the ${end}: ${versions.map((pair) => pair.join("@")).join(", ")}`);
}
if (results.some(({ passed }) => !passed)) process.exit(1);
