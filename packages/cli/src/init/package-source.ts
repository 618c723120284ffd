import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { BradkError } from "@bradk/core";
import { parse } from "yaml";
import { manifestIn, PACKAGE_DIRECTORY } from "../installation.js";
import { runProgram } from "./programs.js";

/** A packed @bradk package. */
export interface Tarball {
  file: string;
  bytes: Buffer;
}

/** Where a project gets the @bradk packages. Never the public registry, where anyone could take their names. */
export type PackageSource = { registry: string } | { tarballs: Map<string, Tarball> };

const CLONE = resolve(PACKAGE_DIRECTORY, "../..");
const isClone = () => manifestIn(PACKAGE_DIRECTORY).dependencies?.["@bradk/core"]?.startsWith("workspace:") === true;
const refuse = (message: string) => new BradkError("invalid_input", message);

/** The source that the options name; else tarballs of the clone that this runs from; else npm's `@bradk:registry`. */
export function findSource({ registry, tarballs }: { registry?: string; tarballs?: string }): PackageSource {
  if (registry !== undefined && tarballs !== undefined) throw refuse("Give --registry or --tarballs, not both.");
  if (registry !== undefined) return { registry: checkRegistry(registry) };
  if (tarballs !== undefined) return { tarballs: tarballsIn(tarballs) };
  if (isClone()) return { tarballs: packClone() };
  const configured = runProgram("npm", ["config", "get", "@bradk:registry"]).stdout.trim();
  if (configured.startsWith("http")) return { registry: checkRegistry(configured) };
  throw refuse("The @bradk packages are on no public registry. Say where they are: --registry URL, or --tarballs DIR.");
}

function checkRegistry(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search || url.hash) {
    throw refuse("--registry takes an http or https address, with no password or query. Log in with npm login.");
  }
  if (/(^|\.)(npmjs|yarnpkg)\./.test(url.hostname)) {
    throw refuse("That is the public registry, and the @bradk packages are not there. Give your private one.");
  }
  return url.href.replace(/\/?$/, "/");
}

function tarballsIn(directory: string): Map<string, Tarball> {
  const found = new Map<string, Tarball>();
  for (const file of existsSync(directory) ? readdirSync(directory) : []) {
    const [, name] = /^bradk-([\w-]+?)-\d+\.\d+\.\d+[\w.+-]*\.tgz$/.exec(file) ?? [];
    if (!name) continue;
    if (found.has(`@bradk/${name}`)) throw refuse(`${directory} holds two versions of @bradk/${name}. Remove one.`);
    found.set(`@bradk/${name}`, { file, bytes: readFileSync(join(directory, file)) });
  }
  if (found.size === 0) throw refuse(`${directory} holds no bradk-*.tgz. Make them in a clone: npm run tarballs`);
  return found;
}

function packClone(): Map<string, Tarball> {
  console.error("Packing the clone's packages…");
  const directory = mkdtempSync(join(tmpdir(), "bradk-pack-"));
  try {
    const { packageManager = "pnpm" } = manifestIn(CLONE);
    const args = ["-y", packageManager, "--filter", "./packages/*", "pack", "--pack-destination", directory];
    const { ok, log } = runProgram("npx", args, { cwd: CLONE, maxBuffer: 64 * 1024 * 1024 });
    if (!ok) throw refuse(`The clone could not be packed. Check that npm run build works there.\n${log.slice(-2000)}`);
    return tarballsIn(directory);
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}

/** The range of `name` that this release was tested with. Packing writes those into our own package.json. */
export function testedRange(name: string): string {
  const { version, dependencies, devDependencies } = manifestIn(PACKAGE_DIRECTORY);
  const range = name === "@bradk/cli" ? `^${version}` : (dependencies?.[name] ?? devDependencies?.[name]);
  if (range === undefined) throw new Error(`A template needs ${name}, which @bradk/cli's package.json does not list.`);
  if (range.startsWith("workspace:")) return `^${manifestIn(join(PACKAGE_DIRECTORY, "node_modules", name)).version}`;
  return range === "catalog:" ? parse(readFileSync(join(CLONE, "pnpm-workspace.yaml"), "utf8")).catalog[name] : range;
}
