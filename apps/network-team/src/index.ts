export { startTeam, type Team } from "./start-team.js";
