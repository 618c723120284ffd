// The build is a bundle, which starts in less time and memory than the thousands of files that it is made from.
// Stores, telemetry and the MCP SDK each stay in files of their own, and load only when they are used.
// One that is not installed is left out with a warning, and the agent says how to install it if it is ever needed.
export default {
  input: "src/main.ts",
  platform: "node",
  transform: { target: "node20.19" },
  // SQLite's driver is a native module, which cannot be bundled.
  external: ["libsql"],
  output: {
    dir: "dist",
    cleanDir: true,
    // LangChain tells classes apart by name.
    keepNames: true,
    // Node keeps the source in memory, at two bytes a character if any of it is not Latin-1.
    charset: "ascii",
    comments: { legal: true, annotation: false, jsdoc: false },
  },
};
