// The mcp.json of an editor, such as VS Code or Cursor, read as a config.
import { homedir } from "node:os";
import { basename, dirname, resolve, sep } from "node:path";
import stripJsonComments from "strip-json-comments";
import { isJsonObject, jsonIn } from "../json.js";
import type { Environment } from "./settings.js";

/** What an editor keeps for itself, at the root and in a server's entry. */
const EDITOR_ROOT_KEYS = ["$schema", "inputs"];
const EDITOR_SERVER_KEYS = ["description", "dev", "gallery", "version"];

/** JSON with its comments blanked out, so that YAML reads it and its lines stay. Any other text is left as it is. */
export function withoutJsonComments(text: string, file: string): string {
  const json = stripJsonComments(text, { trailingCommas: true });
  const isJson = isJsonObject(jsonIn(json)) || (/\.jsonc?$/i.test(file) && /^\s*\{\s*"/.test(json));
  return isJson ? json.replaceAll("\t", " ") : text;
}

/** The folder that an editor would have open for this file. */
function workspaceOf(file: string): string {
  const folder = dirname(resolve(file));
  return [".vscode", ".cursor"].includes(basename(folder)) ? dirname(folder) : folder;
}

/** `env`, and the `${…}` names that editors fill in. */
export function withEditorVariables(env: Environment, file: string): Environment {
  const workspaceFolder = workspaceOf(file);
  const workspaceFolderBasename = basename(workspaceFolder);
  const own = { workspaceFolder, workspaceFolderBasename, userHome: homedir(), pathSeparator: sep };
  // Not a copy, which on Windows would tell `Path` from `PATH`.
  return Object.setPrototypeOf(own, env);
}

/** The variable that stands in for `${input:id}`, for which an editor would prompt: `api-key` is `API_KEY`. */
export const inputVariable = (id: string): string => id.replace(/\W/g, "_").toUpperCase();

const without = (value: object, keys: string[]) =>
  Object.fromEntries(Object.entries(value).filter(([key]) => !keys.includes(key)));

/** A config less the editor's own keys. In an editor's folder, a command runs in the workspace, as it does there. */
export function withoutEditorKeys(value: unknown, file: string): unknown {
  if (!isJsonObject(value)) return value;
  const key = ["servers", "mcpServers"].find((name) => isJsonObject(value[name]));
  if (!key) return value;
  const cwd = workspaceOf(file) !== dirname(resolve(file)) && { cwd: ".." };
  const servers = Object.entries(Object(value[key])).map(([name, entry]) => [
    name,
    isJsonObject(entry) ? { ...("command" in entry && cwd), ...without(entry, EDITOR_SERVER_KEYS) } : entry,
  ]);
  return { ...without(value, EDITOR_ROOT_KEYS), [key]: Object.fromEntries(servers) };
}
