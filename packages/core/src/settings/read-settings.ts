import { dirname, resolve } from "node:path";
import { invalidConfig } from "../errors.js";
import { standInFor, withMounted } from "./mounted-settings.js";
import { type ParsedSettings, parseSettingsYaml } from "./parse-settings.js";
import type { Environment } from "./settings.js";
import { nearPath, readTextFile } from "./text-file.js";

/** Where an image keeps a second copy of its config, which a mount over config.yaml does not hide. */
const IMAGE_CONFIG = "config.image.yaml";

/** Reads the file that is `named`, or else config.yaml, which alone may be absent. */
export async function readConfigText(directory: string, named?: string): Promise<{ file: string; text: string }> {
  const inFolder = (name: string) => nearPath(resolve(directory, name));
  const file = inFolder(named || "config.yaml");
  const text = await readTextFile(file, "invalid_config");
  if (text === undefined && named) {
    throw invalidConfig(`The config file ${file} does not exist. Create it, or correct the path.`);
  }
  if (text === undefined && (await readTextFile(inFolder("config.yml"), "invalid_config")) !== undefined) {
    throw invalidConfig("There is a config.yml but no config.yaml. Rename it, or set CONFIG=config.yml.");
  }
  return { file, text: text ?? "" };
}

/** Finds and checks the config of the agent in `directory`. The result's `directory` is where its paths start from. */
export async function readSettings(
  directory: string,
  env: Environment,
  pathInCode?: string,
): Promise<ParsedSettings & { directory: string }> {
  const inFolder = (name: string) => nearPath(resolve(directory, name));
  const { file, text } = await readConfigText(directory, pathInCode || env.CONFIG || env.CONFIG_PATH);
  const parsed = parseSettingsYaml(text, file, env);
  // Another file that the code itself names is not the deployment's.
  const mayBeMounted = !pathInCode || file === inFolder("config.yaml");
  const imageFile = inFolder(IMAGE_CONFIG);
  const imageText = mayBeMounted ? await readTextFile(imageFile, "invalid_config") : undefined;
  if (imageText === undefined) return { ...parsed, directory: dirname(resolve(file)) };
  if (imageText === text) return { ...parsed, directory };
  return { ...withMounted(parseSettingsYaml(imageText, imageFile, env, standInFor(parsed)), parsed), directory };
}
