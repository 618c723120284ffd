export { runMember } from "@bradk/a2a-server/team";
export { default as monitoring } from "../agents/monitoring/agent.js";
export { default as supervisor } from "../agents/supervisor/agent.js";
export { default as tuning } from "../agents/tuning/agent.js";
export { default as network } from "../servers/network/server.js";
