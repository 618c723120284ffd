const CODES = "ar cs da de el en es fi fr he hi hu id it ja ko nl no pl pt ro ru sv th tr uk vi zh".split(" ");

const TRANSLATE = ["translate", "translate it", "translate them", "translate the answer", "translated"];
const ENGLISH_LEADS = ["in", "into", ...TRANSLATE.map((words) => `${words} to`)];

/** Languages that say "in" and then a language's plain name, as in "en français" and "en allemand". */
const WORD_FOR_IN = { fr: "en", es: "en", de: "auf", it: "in", pt: "em", nl: "in het", sv: "på", da: "på", no: "på" };

/** How the others ask for themselves. */
const OWN_PHRASES = {
  ar: ["بالعربية", "باللغة العربية"],
  cs: ["česky", "v češtině"],
  el: ["στα ελληνικά"],
  fi: ["suomeksi"],
  he: ["בעברית"],
  hi: ["हिंदी में", "हिन्दी में"],
  hu: ["magyarul"],
  id: ["dalam bahasa Indonesia"],
  ja: ["日本語で"],
  ko: ["한국어로"],
  pl: ["po polsku"],
  ro: ["în română"],
  ru: ["по-русски", "на русском"],
  th: ["เป็นภาษาไทย"],
  tr: ["Türkçe"],
  uk: ["українською"],
  vi: ["bằng tiếng Việt"],
  zh: ["用中文"],
};

/** In English the name is also an adjective ("in French roulette"), so it counts only before one of these. */
const NO_NOUN_FOLLOWS =
  /^\s*($|[^\p{L}\s-]|-\s|(please|language|words|thanks?|only|too|now|instead|this|and|but|or|so|if|as|then|because|with|for|about|from|between|above|below|over|under|greater|less|that|what|an?|the|some|one|two|three|four|five|six|ten|i|can|give|generate|pick|draw|roll)\b)/u;
const NEGATED =
  /(\b(not|never|pas|nicht|instead of|rather than)|n['’]t)( (answer|reply|respond|write|translate)( it)?)? $/;

const nameOf = (code: string, locale = "en") => new Intl.DisplayNames(locale, { type: "language" }).of(code) ?? code;

/** Lower case, with single spaces and no accents, which people often leave out. */
const fold = (text: string) => text.toLowerCase().normalize("NFD").replace(/\p{M}/gu, "").replace(/\s+/g, " ");

const phrases = new Map<string, { code: string; english?: boolean }>();
for (const [code, own] of Object.entries(OWN_PHRASES)) for (const phrase of own) phrases.set(fold(phrase), { code });
for (const code of CODES) {
  for (const [locale, word] of Object.entries(WORD_FOR_IN))
    phrases.set(fold(`${word} ${nameOf(code, locale)}`), { code });
  for (const lead of ENGLISH_LEADS) {
    phrases.set(fold(`${lead} ${nameOf(code)}`), { code, english: true });
  }
}
const PHRASE = new RegExp(`(?<![a-z])(${[...phrases.keys()].join("|")})(?![a-z])`, "g");

/** The English name of the language that the query asks for, unless that is English. It costs no model call. */
export function requestedLanguage(query: string): string | undefined {
  const text = fold(query);
  let wanted = "en";
  for (const { 0: phrase, index } of text.matchAll(PHRASE)) {
    const { code = "en", english } = phrases.get(phrase) ?? {};
    if (english && !NO_NOUN_FOLLOWS.test(text.slice(index + phrase.length))) continue;
    if (!NEGATED.test(text.slice(Math.max(0, index - 30), index))) wanted = code;
  }
  return wanted === "en" ? undefined : nameOf(wanted);
}

/** The query in lower case, less any words that ask for a language. */
export function withoutLanguage(query: string): string {
  return fold(query).replace(PHRASE, " ");
}
