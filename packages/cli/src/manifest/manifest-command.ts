import { writeFile } from "node:fs/promises";
import { basename } from "node:path";
import { messageOf } from "@bradk/core/spi";
import { EXIT } from "../exit-codes.js";
import { invalidInput } from "../invalid-input.js";
import { printable } from "../terminal.js";
import { type FabricOptions, FabricWriter } from "./aifabric.js";
import { type CompositionOptions, writeCompositionModel } from "./composition-model.js";
import { Manifest } from "./manifest-file.js";
import { dashed } from "./names.js";
import { readProjects } from "./team-projects.js";

/** Without `output`, the manifest goes to standard output. */
interface Destination {
  output?: string;
}

const warn = (message: string) => console.error(printable(`Warning: ${message}`));

async function deliver(manifest: Manifest, { output }: Destination): Promise<number> {
  if (output === undefined) {
    process.stdout.write(manifest.toString());
    return EXIT.ok;
  }
  await writeFile(output, manifest.toString()).catch((cause) => {
    throw invalidInput(`${output} cannot be written: ${messageOf(cause)}`);
  });
  console.error(printable(`Wrote ${output}`));
  return EXIT.ok;
}

/** `bradk manifest composition-model`. Returns the exit code. */
export async function runCompositionModel(
  directory: string,
  options: CompositionOptions & Destination,
): Promise<number> {
  const manifest = await Manifest.open("CompositionModel", options.output);
  const said = new Set<string>();
  const warnOnce = (message: string) => {
    if (!said.has(message)) warn(message);
    said.add(message);
  };
  for (const project of await readProjects(directory)) writeCompositionModel(manifest, project, options, warnOnce);
  return deliver(manifest, options);
}

/** `bradk manifest aifabric`. Returns the exit code. */
export async function runAiFabric(directories: string[], options: FabricOptions & Destination): Promise<number> {
  const manifest = await Manifest.open("AIFabric", options.output);
  const projects = (await Promise.all(directories.map(readProjects))).flat();
  await new FabricWriter(manifest, projects, warn).write(options, dashed(`${basename(process.cwd())}-fabric`));
  return deliver(manifest, options);
}
