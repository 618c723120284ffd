// The program of an `AgentProcess`.
import { once } from "node:events";
import { AgentApplication } from "@bradk/a2a-server";
import { optionsOf } from "./agent-spec.js";

process.on("disconnect", () => process.exit(1));
const [spec] = await once(process, "message");
const { url } = await new AgentApplication(optionsOf(spec)).run({ port: 0 });
process.send?.(url);
