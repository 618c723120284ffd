/** What must never happen. */
export type Fault =
  | "lost"
  | "wrongAnswer"
  | "wrongUsage"
  | "ranWithoutApproval"
  | "repeatedRecordedStep"
  | "crashed"
  | "doubledTask"
  | "wokeEarly"
  | "movedDeadline"
  | "lostEvent"
  | "doubledEvent"
  | "lostTick"
  | "doubledTick"
  | "wrongKey";

/** Takes the faults that are found. */
export interface Reporter {
  report(fault: Fault, detail: string): void;
}
