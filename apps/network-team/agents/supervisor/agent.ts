import { SupervisorGraph } from "../../src/supervisor/graph.js";

export default new SupervisorGraph();
