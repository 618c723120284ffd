// A team project: reading its team.yaml, and running one of its members or all of them.
export { readTeam, type Team, type TeamMember, teamVariable } from "@bradk/core/runtime";
export { chosenPort, localUrl, memberEnvironment, memberNamed } from "./application/member-environment.js";
export { type ListenTeamOptions, listenTeam, type RunningTeam } from "./team/listen-team.js";
export { type LoadMember, type MemberModule, memberFile } from "./team/member-module.js";
export { type RunMemberOptions, runMember } from "./team/run-member.js";
export { inStartOrder, inStopOrder, sharedWith } from "./team/start-order.js";
export type { TeamServer } from "./team/team-server.js";
export { newTokens, tokensOf } from "./team/tokens.js";
