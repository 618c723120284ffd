import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));

/** The package.json in `directory`. */
export const manifestIn = (directory) => JSON.parse(readFileSync(join(directory, "package.json"), "utf8"));

/** The packages that are published, each after those that it needs. */
export function publishedPackages() {
  const all = readdirSync(join(ROOT, "packages"), { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => join(ROOT, "packages", name))
    .map((directory) => ({ directory, ...manifestIn(directory) }));
  const ordered = new Set();
  const add = (manifest) => {
    const needs = { ...manifest.dependencies, ...manifest.peerDependencies };
    for (const other of all) if (other.name in needs) add(other);
    ordered.add(manifest);
  };
  for (const manifest of all) add(manifest);
  return [...ordered].filter((manifest) => !manifest.private);
}

/** Prints `message`, and ends the script. */
export function stop(message) {
  console.error(message);
  process.exit(1);
}

/** Runs a program in the root, and ends the script if it fails. */
export function run(program, args) {
  const { status, error } = spawnSync(program, args, { cwd: ROOT, stdio: "inherit" });
  if (status !== 0) stop(`${program} failed${error ? `: ${error.message}` : "."}`);
}

/** Builds each package afresh and packs it into dist/tarballs. Returns the packages, each with its `tarball`. */
export function packAll() {
  const destination = join(ROOT, "dist/tarballs");
  const packages = publishedPackages();
  // tsc leaves the output of a deleted source file behind.
  for (const folder of [destination, ...packages.map(({ directory }) => join(directory, "dist"))]) {
    rmSync(folder, { recursive: true, force: true });
  }
  // Only pnpm replaces catalog: and workspace: with versions.
  const pack = ["--filter", "./packages/*", "pack", "--pack-destination", destination];
  const packed = spawnSync("npx", ["-y", manifestIn(ROOT).packageManager, ...pack], { cwd: ROOT, encoding: "utf8" });
  if (packed.status !== 0) stop(`Packing failed.\n${packed.error?.message ?? packed.stdout + packed.stderr}`);
  return packages.map((manifest) => ({
    ...manifest,
    tarball: join(destination, `${manifest.name.slice(1).replace("/", "-")}-${manifest.version}.tgz`),
  }));
}
