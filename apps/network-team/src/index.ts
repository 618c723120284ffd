export { startTeam, type Team } from "./start-team.js";
export { newTokens } from "./tokens.js";
