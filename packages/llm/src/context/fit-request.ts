import type { ContextTrimmed } from "@bradk/core";
import { opensTurn, withContent, withNote } from "@bradk/core/calls";
import type { BaseMessage } from "@langchain/core/messages";
import { describePart, partsOf } from "../call/content.js";
import type { ModelCallRequest } from "../call/request.js";
import { requestTokens, sumTokens, tokensOf } from "./token-estimate.js";

/** A request, its estimated size, and what was left out of it. */
interface FittedRequest {
  request: ModelCallRequest;
  tokens: number;
  trimmed?: ContextTrimmed;
}

const DROPPED_NOTE = "[Some earlier messages were left out, to fit the context window.]";
const DROPPED_NOTE_TOKENS = 16;
/** What a shortened result keeps, its note included. */
const SHORT_RESULT_TOKENS = 70;
const CUT_NOTE_TOKENS = 35;
/** Old messages go in steps of this share of the budget, so that many calls in a row start alike and hit the cache. */
const STEP = 0.2;

/**
 * Makes a request about `budget` tokens long, or as short as it can be. It gives up, in this order: the results of
 * earlier turns, those turns, the earlier results of this turn, their rounds, and the ends of the newest results.
 * System messages and the user's own message always stay whole, and a call goes only together with its results.
 */
export function fitRequest(request: ModelCallRequest, budget: number): FittedRequest {
  const whole = requestTokens(request);
  if (whole <= budget) return { request, tokens: whole };
  const { turns, rounds, newest } = divide(request.messages);
  // Places in `request.messages`. A message that is dropped becomes undefined.
  const kept: (BaseMessage | undefined)[] = [...request.messages];
  const at = (places: number[]) => places.flatMap((place) => kept[place] ?? []);
  const isResult = (place: number) => kept[place]?.type === "tool";

  let older = sumTokens(at([...turns, ...rounds].flat()));
  const results = newest.filter(isResult);
  const wanted = sumTokens(at(results));
  const room = budget - DROPPED_NOTE_TOKENS - (whole - older - wanted);
  // Results that will be cut whatever else goes are not worth the whole conversation.
  const allowed = wanted > room ? room / 2 : room - wanted;

  const free = (groups: number[][], reduce: (message: BaseMessage) => BaseMessage | undefined) => {
    if (older <= allowed) return;
    const step = Math.max(1, budget * STEP);
    const goal = older - Math.ceil((older - allowed) / step) * step;
    for (const group of groups) {
      if (older <= goal) return;
      older -= sumTokens(at(group));
      for (const place of group) kept[place] &&= reduce(kept[place]);
      older += sumTokens(at(group));
    }
  };
  for (const groups of [turns, rounds]) {
    const oneByOne = groups.flatMap((group) => group.filter(isResult).map((place) => [place]));
    free(oneByOne, (result) => cutResult(result, SHORT_RESULT_TOKENS));
    free(groups, () => undefined);
  }

  // The smallest first, so that what they leave of their share goes to the larger ones.
  let left = room - older;
  results.sort((a, b) => sumTokens(at([a])) - sumTokens(at([b])));
  results.forEach((place, done) => {
    kept[place] &&= cutResult(kept[place], Math.max(SHORT_RESULT_TOKENS, left / (results.length - done)));
    left -= sumTokens(at([place]));
  });
  return assemble(request, kept);
}

/** The places of the earlier turns, of this turn's earlier rounds, and of its newest round. */
function divide(messages: BaseMessage[]): { turns: number[][]; rounds: number[][]; newest: number[] } {
  const turns: number[][] = [];
  let rounds: number[][] = [];
  messages.forEach((message, place) => {
    if (message.type === "system") return;
    const isUsers = opensTurn(message);
    // Several of the user's messages in a row open one turn.
    if (turns.length === 0 || (isUsers && rounds.length > 0)) turns.push([]);
    turns.at(-1)?.push(place);
    if (isUsers) rounds = [];
    else if (message.type === "ai" || rounds.length === 0) rounds.push([place]);
    else rounds.at(-1)?.push(place);
  });
  return { turns: turns.slice(0, -1), rounds: rounds.slice(0, -1), newest: rounds.at(-1) ?? [] };
}

function cutResult(result: BaseMessage, tokens: number): BaseMessage {
  if (tokensOf(result) <= tokens) return result;
  const text = partsOf(result)
    .map((part) => (part.type === "text" ? part.text : `[${describePart(part)}, not shown]`))
    .join("\n");
  const note = `[This result was cut, to fit the context window. The rest of its ${text.length} characters was left out.]`;
  // Tokens are not spread evenly over a text, so the first guess may keep too much.
  for (let [length, size] = [text.length, tokensOf(result)]; ; ) {
    length = Math.floor((length * (tokens - CUT_NOTE_TOKENS)) / size);
    const cut = withContent(result, `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}\n${note}`);
    size = tokensOf(cut);
    if (size <= tokens || length === 0) return cut;
  }
}

function assemble(original: ModelCallRequest, kept: (BaseMessage | undefined)[]): FittedRequest {
  const messages = kept.filter((message) => message !== undefined);
  const droppedMessages = kept.length - messages.length;
  const shortenedResults = kept.filter((message, place) => message && message !== original.messages[place]).length;
  const first = messages.find(opensTurn);
  if (first && droppedMessages > 0) messages[messages.indexOf(first)] = withNote(first, DROPPED_NOTE, "before");
  const request = { ...original, messages };
  const trimmed = droppedMessages + shortenedResults > 0 ? { droppedMessages, shortenedResults } : undefined;
  return { request, tokens: requestTokens(request), trimmed };
}
