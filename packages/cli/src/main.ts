import { CommanderError } from "commander";
import { EXIT } from "./exit-codes.js";
import { createProgram } from "./program.js";
import { printable } from "./terminal.js";

// `npm run bradk` starts in the clone's root, but paths are meant from where it was typed.
if (process.env.npm_lifecycle_event === "bradk" && process.env.INIT_CWD) {
  process.chdir(process.env.INIT_CWD);
  delete process.env.npm_lifecycle_event;
}

// A reader that leaves early, as `head` does, is no fault.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
  });
}

try {
  await createProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.unusable;
  } else {
    const { BradkError } = await import("@bradk/core");
    console.error(BradkError.is(error) ? printable(error.message) : error);
    process.exitCode = EXIT.unusable;
  }
}
