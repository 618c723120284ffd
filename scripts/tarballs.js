import { packAll } from "./workspace.js";

for (const { tarball } of packAll()) console.log(tarball);
