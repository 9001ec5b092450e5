const REACTION = /[\p{Extended_Pictographic}\p{Emoji_Modifier}]|\u200D|\uFE0F|:[\w+-]{1,40}:|\+1(?!\d)|@cord\b/giu;
const THANKS =
  /\b(?:(?:(?:ok|okay|great|nice|perfect|many),? )?(?:thanks?(?: you)?|thx|ty|cheers)(?: (?:a lot|so much|very much))?(?:,? cord)?)\b/gi;
const LATER =
  /^(?:(?:let me|i['’]?ll|i will|will) (?:check|ask|look|think|find out|get back)|on it|looking into)\b[^\d.:;\n]{0,60}$/i;

function withoutThanks(words: string): string {
  return words
    .replace(REACTION, "")
    .replace(THANKS, "")
    .replace(/^[\s.,!]+/, "")
    .trimEnd();
}

/** Nothing but thanks, emoji or "+1". */
export function isThanks(words: string): boolean {
  return words.trim() !== "" && withoutThanks(words) === "";
}

/** Thanks, or a promise to answer later. */
export function isChatter(words: string): boolean {
  return isThanks(words) || LATER.test(withoutThanks(words).replace(/\.$/, ""));
}
