const CODES = "ar cs da de el es fi fr he hi hu it ja ko nl no pl pt ro ru sv th tr uk vi zh".split(" ");
const NEGATION = "(not|n['’]t|never|pas|nicht|instead of|rather than)( \\w+){0,2} ";
/** In English the name is also an adjective ("in French roulette"), so no noun may follow it. */
const NO_NOUN = "(?=\\s*($|[,.:;!?)]|(please|and|with|between|from)\\b))";

const nameOf = (code: string, locale = "en") => new Intl.DisplayNames(locale, { type: "language" }).of(code);

const LANGUAGES = CODES.map((code) => {
  const english = `(in|into|translate( \\w+){0,2} to) ${nameOf(code)}${NO_NOUN}`;
  const native = `(en|em|auf|in|in het) ${nameOf(code, code)}(?!\\p{L})`;
  return { name: nameOf(code), phrase: new RegExp(`\\b(${english}|${native})(?<!${NEGATION}\\1)`, "iu") };
});

/** The English name of the language that the query asks for, as in "in French" or "en français". */
export const requestedLanguage = (query: string) => LANGUAGES.find(({ phrase }) => phrase.test(query))?.name;
