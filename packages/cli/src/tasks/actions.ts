// What `bradk tasks` and `bradk inbox` share: an action follows the address, which commander's subcommands cannot do.
import { BradkError } from "@bradk/core";
import { EXIT } from "../exit-codes.js";
import { invalidInput } from "../invalid-input.js";
import { Routes } from "../routes.js";
import { printable, printableJson } from "../terminal.js";

/** The options that go with every action. */
export interface CommonOptions {
  json?: boolean;
  headers: Record<string, string>;
}

/** What an action has to show, in both forms. */
export interface Shown {
  json: unknown;
  text: string;
  /** Default: success. */
  exitCode?: number;
}

/** One action of a command. */
export interface Action<Options> {
  /** The names of its arguments. One in brackets may be left out. */
  takes: string[];
  options: (keyof Options & string)[];
  run(routes: Routes, args: string[], options: Options): Promise<Shown>;
}

/** The request was sound, and the task has moved on. */
const CONFLICTS = ["not_waiting", "not_cancelable", "not_retryable"];

/** Runs the action that `words` name, by default `list`, and prints its result. Returns the exit code. */
export async function runAction<Options extends CommonOptions>(
  actions: Record<string, Action<Options>>,
  url: string,
  [name = "list", ...args]: string[],
  options: Options,
): Promise<number> {
  try {
    const action = Object.hasOwn(actions, name) ? actions[name] : undefined;
    if (!action) throw invalidInput(`There is no action "${name}". Use: ${Object.keys(actions).join(", ")}.`);
    const needed = action.takes.filter((word) => !word.startsWith("["));
    if (args.length < needed.length || args.length > action.takes.length || args.some((word) => !word.trim())) {
      throw invalidInput(`Write it as: ${[name, ...action.takes].join(" ")}. No argument may be empty.`);
    }
    for (const option of Object.values(actions).flatMap(({ options }) => options)) {
      if (options[option] === undefined) continue;
      // Ignored, it would do something other than what was asked. So would the value of an unset shell variable.
      if (!action.options.includes(option)) throw invalidInput(`--${option} does not go with ${name}.`);
      if (!String(options[option]).trim()) throw invalidInput(`--${option} is empty. Give a value, or leave it out.`);
    }
    const { json, text, exitCode = EXIT.ok } = await action.run(new Routes(url, options.headers), args, options);
    console.log(options.json ? printableJson(json) : printable(text));
    return exitCode;
  } catch (error) {
    if (!BradkError.is(error)) throw error;
    if (options.json) console.log(printableJson({ error: { code: error.code, message: error.message } }));
    console.error(printable(error.message));
    return CONFLICTS.includes(error.code) ? EXIT.failed : EXIT.unusable;
  }
}
