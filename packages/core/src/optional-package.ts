import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { BradkError, messageOf } from "./errors.js";

/** The folder of the nearest package.json, and where that gets one of our packages from. */
function nearestProject(directory = resolve(".")): { directory: string; specs: string[] } | undefined {
  const file = join(directory, "package.json");
  if (!existsSync(file)) return directory === dirname(directory) ? undefined : nearestProject(dirname(directory));
  const { dependencies, devDependencies } = JSON.parse(readFileSync(file, "utf8").trim());
  const ours = Object.entries({ ...dependencies, ...devDependencies }).filter(([name]) => name.startsWith("@bradk/"));
  return { directory, specs: ours.map(([, spec]) => String(spec)) };
}

const quoted = (word: string) => (/^[\w@./:+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** How to install `name`. One of ours is on no public registry, so it has to come from where the others did. */
function adviceFor(name: string): string {
  const { directory = ".", specs = [] } = nearestProject() ?? {};
  const add = existsSync(join(directory, "pnpm-lock.yaml")) ? "pnpm add" : "npm install";
  const [, short] = /^@bradk\/(.+)/.exec(name) ?? [];
  const source = (pattern: RegExp) => short && specs.map((spec) => pattern.exec(spec)?.[1]).find(Boolean);

  const repository = source(/^(.+[#&]path:\/?packages)\/[\w-]+$/);
  if (repository) {
    // The project's own address may hold a login, which an error must not repeat.
    const spec = `${repository.replace(/(?<=https?:\/\/)[^/]*@/, "")}/${short}`;
    return `Run: pnpm add ${quoted(spec)} ${quoted(`--allow-build=${name}@${spec}`)}`;
  }
  const tarball = source(/^file:(.+\.tgz)$/);
  if (!tarball) return `Run: ${add} ${name}`;
  const folder = resolve(directory, dirname(tarball));
  const isIt = (file: string) => new RegExp(`^bradk-${short}-\\d.*\\.tgz$`).test(file);
  const file = existsSync(folder) && readdirSync(folder).findLast(isIt);
  if (file) return `Run: ${add} ${quoted(`./${relative(".", join(folder, file))}`)}`;
  return `Make its file with npm run tarballs in a clone of bradk, copy it to ${folder}, and ${add} that file.`;
}

/** Loads an optional peer. `load` is a literal `import()`, so that bundlers see it. */
export async function importOptional<T>(name: string, load: () => Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (cause) {
    const missing = /Cannot find (?:package|module) '((?:@[\w.-]+\/)?\w[\w.-]*)/.exec(messageOf(cause))?.[1];
    if (!missing) throw cause;
    const need = missing === name ? `${name} is not installed` : `${name} needs ${missing}, which is not installed`;
    throw new BradkError("missing_package", `${need}. ${adviceFor(missing)}`, { cause });
  }
}
