import { BradkError, messageOf } from "./errors.js";

/** Loads an optional peer. `load` is a literal `import()`, so that bundlers see it. */
export async function importOptional<T>(name: string, load: () => Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (cause) {
    const missing = /Cannot find (?:package|module) '((?:@[\w.-]+\/)?\w[\w.-]*)/.exec(messageOf(cause))?.[1];
    if (!missing) throw cause;
    const need = missing === name ? `${name} is not installed` : `${name} needs ${missing}, which is not installed`;
    throw new BradkError("missing_package", `${need}. Run: npm install ${missing}`, { cause });
  }
}
