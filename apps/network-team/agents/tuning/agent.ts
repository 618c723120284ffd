import { TuningGraph } from "../../src/tuning/graph.js";

export default new TuningGraph();
