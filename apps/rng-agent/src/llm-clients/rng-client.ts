import { ChatModelClient } from "@bradk/llm";
import { randomNumberGenerator } from "../tool.js";
import { chooseModel } from "./model.js";

const INSTRUCTIONS = `You draw random numbers for the user.
Always get them from the random_number_generator tool. Never make them up.
You cannot ask questions, so choose a sensible count and range when the user gives none.
Show every number that the tool returned, then add a true fact or two about them.
If the user wants anything else, say politely that you only draw random numbers.`;

/** Chooses the tool's arguments, and presents what it drew. */
export class RngClient extends ChatModelClient {
  constructor() {
    super({ ...chooseModel("rng"), systemInstructions: INSTRUCTIONS, tools: [randomNumberGenerator] });
  }
}
