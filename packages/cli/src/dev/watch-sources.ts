import { relative, sep } from "node:path";
import { watch } from "chokidar";

const SOURCE = /(\.([cm]?[jt]sx?|json|ya?ml|md|txt)|(^|[\\/])\.env)$/;
/** At the top of the project. An agent that writes there must not restart itself. */
const OUTPUT_FOLDERS = ["dist", "data", "coverage"];
/** An editor's save is often several writes. */
const SETTLE_MS = 100;

/** An agent would wait much longer for its running tasks, which is not what someone who has just saved wants. */
export const GRACE_MS = 3000;

/** Calls `onChange` each time one of a project's files is saved. Returns what ends that. */
export async function watchSources(directory: string, onChange: (file: string) => void): Promise<() => Promise<void>> {
  let settling: NodeJS.Timeout | undefined;
  const ignored = (path: string) => {
    const names = relative(directory, path).split(sep);
    const hidden = names.some((name) => name === "node_modules" || (name.startsWith(".") && name !== ".env"));
    return hidden || OUTPUT_FOLDERS.includes(names[0] ?? "");
  };
  const watcher = watch(directory, { ignored, ignoreInitial: true, ignorePermissionErrors: true });
  watcher.on("error", (error) => console.error(`Some changes will not reload the agent: ${error}`));
  await new Promise<void>((resolve) => watcher.once("ready", resolve));
  watcher.on("all", (_event, path) => {
    if (!SOURCE.test(path)) return;
    clearTimeout(settling);
    settling = setTimeout(onChange, SETTLE_MS, relative(directory, path));
  });
  return () => {
    clearTimeout(settling);
    return watcher.close();
  };
}
