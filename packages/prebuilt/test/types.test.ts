import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

test("the compiler reports each marked mistake in the marked words, and nothing else", () => {
  const cwd = import.meta.dirname;
  const tsc = "../node_modules/typescript/bin/tsc";
  const { stdout } = spawnSync(process.execPath, [tsc, "--pretty", "false"], { cwd, encoding: "utf8" });
  const reported = [...stdout.matchAll(/^(\S+)\((\d+),\d+\): (.*)/gm)].map(([, file, line, text]) => [
    `${file}:${line}`,
    text,
  ]);
  const marked = readFileSync(`${cwd}/mistakes.test-d.ts`, "utf8")
    .split("\n")
    .flatMap((line, index) => {
      const [, words] = line.split("// error: ");
      return words ? [[`mistakes.test-d.ts:${index + 1}`, expect.stringContaining(words)]] : [];
    });
  expect(marked).not.toEqual([]);
  expect(reported).toEqual(marked);
}, 180_000);
