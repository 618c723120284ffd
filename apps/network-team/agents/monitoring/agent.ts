import { MonitoringGraph } from "../../src/monitoring/graph.js";

export default new MonitoringGraph();
