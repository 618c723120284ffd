import { AgentApplication } from "@bradk/a2a-server";
import { RngGraph } from "./graph.js";
import { welcome } from "./welcome.js";

const graph = new RngGraph();
const { url } = await new AgentApplication({ graph }).run({ exposeMcp: true });
console.log(welcome(url, graph.hasLlm));
