import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parse } from "yaml";
import { manifestIn, PACKAGE_DIRECTORY } from "../installation.js";
import { httpUrl, invalidInput } from "../invalid-input.js";
import { Subprocess } from "../process/subprocess.js";

/** Packed @bradk packages, by their names. */
type Tarballs = Map<string, { file: string; bytes: Buffer }>;

/** Where a project gets the @bradk packages. Never the public registry, where anyone could take their names. */
export type PackageSource = { registry?: string; tarballs?: Tarballs };

const CLONE = resolve(PACKAGE_DIRECTORY, "../..");
const isClone = () => manifestIn(PACKAGE_DIRECTORY).dependencies?.["@bradk/core"]?.startsWith("workspace:") === true;

/** The source that the options name; else tarballs of the clone that this runs from; else npm's `@bradk:registry`. */
export async function findSource(options: { registry?: string; tarballs?: string }): Promise<PackageSource> {
  const { registry, tarballs } = options;
  if (registry !== undefined && tarballs !== undefined) throw invalidInput("Give --registry or --tarballs, not both.");
  if (registry !== undefined) return { registry: checkRegistry(registry) };
  if (tarballs !== undefined) return { tarballs: tarballsIn(tarballs) };
  if (isClone()) return { tarballs: await packClone() };
  const npm = Subprocess.packageManager("npm", ["config", "get", "@bradk:registry"], {
    stdio: ["ignore", "pipe", "ignore"],
  });
  await npm.closed;
  if (npm.output.startsWith("http")) return { registry: checkRegistry(npm.output.trim()) };
  throw invalidInput(
    "The @bradk packages are on no public registry. Say where they are: --registry URL, or --tarballs DIR.",
  );
}

function checkRegistry(text: string): string {
  const url = httpUrl(text);
  if (!url || url.search || url.hash) {
    throw invalidInput("--registry takes an http or https address, with no password or query. Log in with npm login.");
  }
  if (/(^|\.)(npmjs|yarnpkg)\./.test(url.hostname)) {
    throw invalidInput("That is the public registry, and the @bradk packages are not there. Give your private one.");
  }
  return url.href.replace(/\/?$/, "/");
}

function tarballsIn(directory: string): Tarballs {
  const found: Tarballs = new Map();
  for (const file of existsSync(directory) ? readdirSync(directory) : []) {
    const [, name] = /^bradk-([\w-]+?)-\d+\.\d+\.\d+[\w.+-]*\.tgz$/.exec(file) ?? [];
    if (!name) continue;
    if (found.has(`@bradk/${name}`))
      throw invalidInput(`${directory} holds two versions of @bradk/${name}. Remove one.`);
    found.set(`@bradk/${name}`, { file, bytes: readFileSync(join(directory, file)) });
  }
  if (found.size === 0) throw invalidInput(`${directory} holds no bradk-*.tgz. Make them in a clone: npm run tarballs`);
  return found;
}

async function packClone(): Promise<Tarballs> {
  console.error("Packing the clone's packages…");
  const directory = mkdtempSync(join(tmpdir(), "bradk-pack-"));
  try {
    const { packageManager = "pnpm" } = manifestIn(CLONE);
    const args = ["-y", packageManager, "--filter", "./packages/*", "pack", "--pack-destination", directory];
    const pack = Subprocess.packageManager("npx", args, { cwd: CLONE, stdio: ["ignore", "pipe", "pipe"] });
    if (await pack.closed) return tarballsIn(directory);
    throw invalidInput(`The clone could not be packed. Check that npm run build works there.\n${pack.output}`);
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
