import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { messageOf } from "@bradk/core/spi";
import { EXIT } from "../exit-codes.js";
import { invalidInput } from "../invalid-input.js";
import { Subprocess } from "../process/subprocess.js";
import { printable, shellWord } from "../terminal.js";
import { type Choices, DEFAULTS, PROVIDERS } from "./choices.js";
import { findSource } from "./package-source.js";
import { projectFiles } from "./project-files.js";

/** Options of `bradk init`. */
export interface InitOptions extends Partial<Choices> {
  registry?: string;
  tarballs?: string;
  install?: "npm" | "pnpm";
  yes?: boolean;
}

/** `bradk init`: writes a project into the folder `given`, which must be new or empty. Returns the exit code. */
export async function runInit(given: string | undefined, options: InitOptions): Promise<number> {
  const questions =
    !options.yes && process.stdin.isTTY && process.stdout.isTTY ? await import("./questions.js") : undefined;
  const folder = given ?? (await questions?.askName()) ?? "my-agent";
  const directory = resolve(folder);
  const name = projectName(folder && basename(directory));
  if (!isVacant(directory)) throw invalidInput(`${folder} exists and is not an empty folder. Choose another name.`);
  const choices = (await questions?.askChoices(options)) ?? { ...DEFAULTS, ...options };

  const files = projectFiles(name, choices, await findSource(options));
  try {
    for (const [path, content] of files) {
      mkdirSync(dirname(join(directory, path)), { recursive: true });
      writeFileSync(join(directory, path), content, { flag: "wx", mode: path === ".env" ? 0o600 : undefined });
    }
  } catch (cause) {
    throw invalidInput(`${folder} cannot be written (${messageOf(cause)}). Choose another place.`);
  }
  const isTeam = choices.template === "team";
  console.log(printable(`Wrote a ${isTeam ? "team" : `${choices.template} agent`} to ${directory}.`));

  const { install: manager = "npm" } = options;
  const install = () => Subprocess.packageManager(manager, ["install"], { cwd: directory, stdio: "inherit" }).closed;
  if (options.install && !(await install())) {
    console.error(`The files are written, but ${manager} install failed. Run it again in that folder.`);
    return EXIT.failed;
  }
  const { key } = PROVIDERS[choices.provider];
  const needed = [key, choices.store === "postgres" && "DATABASE_URL"].filter(Boolean).join(" and ");
  const near = relative(".", directory);
  const steps = [
    near && `cd ${shellWord(/^(\.\.|-)/.test(near) ? directory : near)}`,
    !options.install && `${manager} install`,
    `${manager} test`,
    needed && (isTeam ? `# set ${needed} in .env` : `cp .env.example .env    # and set ${needed}`),
    `${manager} start`,
  ];
  console.log(printable(["\nNext:", ...steps.filter(Boolean)].join("\n  ")));
  return EXIT.ok;
}

/** The folder's name as npm, an image and a Kubernetes service all accept it. */
function projectName(folder: string): string {
  const words =
    folder
      .normalize("NFKD")
      .replace(/\p{M}/gu, "")
      .toLowerCase()
      .match(/[a-z\d]+/g) ?? [];
  const name = words.join("-").replace(/^(?=\d)/, "agent-");
  if (name && name.length <= 50) return name;
  throw invalidInput("The name needs 1 to 50 Latin letters or digits, as in my-agent.");
}

function isVacant(directory: string): boolean {
  if (!existsSync(directory)) return true;
  return statSync(directory).isDirectory() && readdirSync(directory).every((entry) => entry === ".git");
}
