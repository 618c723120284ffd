// Writes a report of each entry point's public API to api/. With --check, fails if one is not what is there.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CompilerState, Extractor, ExtractorConfig } from "@microsoft/api-extractor";
import { publishedPackages, ROOT, stop } from "./workspace.js";

const reports = join(ROOT, "api");
const scratch = mkdtempSync(join(tmpdir(), "bradk-api-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

const entries = publishedPackages().flatMap(({ name, directory, exports }) =>
  Object.entries(exports)
    .filter(([, target]) => target.types)
    .map(([subpath, { types }]) => ({
      directory,
      types: join(directory, types),
      report: `${name.replace("@bradk/", "")}${subpath.slice(1).replaceAll("/", ".")}.api.md`,
    })),
);

const compilerOptions = { target: "ES2023", module: "NodeNext", strict: true, skipLibCheck: true, types: [] };
const silent = { default: { logLevel: "none" } };
const configs = entries.map(({ directory, types, report }) =>
  ExtractorConfig.prepare({
    packageJsonFullPath: join(directory, "package.json"),
    configObject: {
      projectFolder: directory,
      mainEntryPointFilePath: types,
      newlineKind: "lf",
      compiler: { overrideTsconfig: { compilerOptions, files: [types] } },
      // A type that an export only refers to is part of the API too.
      apiReport: {
        enabled: true,
        includeForgottenExports: true,
        reportFileName: report,
        reportFolder: scratch,
        reportTempFolder: scratch,
      },
      messages: { extractorMessageReporting: silent, tsdocMessageReporting: silent },
    },
  }),
);

// One program for all, since reading the libraries' types is most of the work.
const compilerState = CompilerState.create(configs[0], { additionalEntryPoints: entries.map(({ types }) => types) });
for (const config of configs) {
  const messageCallback = (message) => {
    message.handled = message.logLevel !== "error";
  };
  const { succeeded } = Extractor.invoke(config, { compilerState, localBuild: true, messageCallback });
  if (!succeeded) stop(`No report could be made of ${config.mainEntryPointFilePath}.`);
}

mkdirSync(reports, { recursive: true });
const read = (file) => (existsSync(file) ? readFileSync(file, "utf8").replaceAll("\r\n", "\n") : undefined);
const names = new Set([...readdirSync(reports), ...entries.map(({ report }) => report)]);
const changed = [...names].filter((name) => read(join(reports, name)) !== read(join(scratch, name)));
if (process.argv.includes("--check") && changed.length > 0) {
  stop(`The public API has changed: ${changed.join(", ")}. If that is meant, run npm run api, and commit api/.`);
}
for (const name of changed) {
  const text = read(join(scratch, name));
  if (text === undefined) rmSync(join(reports, name));
  else writeFileSync(join(reports, name), text);
  console.log(`Updated api/${name}`);
}
