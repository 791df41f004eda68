"""Mending the slips of English that BLIP learned from its training captions."""

import re

from polycaption.core._words import COLOURS, SMALL, with_articles_mended

_SAID_WITH_A_VOWEL = r"(?:suv|rv|lcd|led|mp3|hour(?:glass)?|x-ray|xbox)\b|u(?:[glp]|n(?!i)|rban|rn)"
_SAID_WITH_A_CONSONANT = r"[bcdgjkpqtvwyz]|[fhlmnrs]l?r?[aeiouy]|s[chkmnptw]r?[aeiouy]"
_PREPOSITIONS = "of|with|in|on|at|to|for|from|by|near|under|over|into|through|between|around|behind|beside"
_LOOKS = (*sorted(COLOURS), "orange", "brick", "stone", "wood", "wooden", "metal", "steel", "concrete", "plastic")
_PHRASE_END = rf"(?:,|$| (?:{'|'.join(sorted(SMALL))})\b)"

_MENDS = (
    (rf"a (?={_SAID_WITH_A_VOWEL})", "an "),
    (rf"an (?!{_SAID_WITH_A_VOWEL}|honor|herb)(?={_SAID_WITH_A_CONSONANT})", "a "),
    (rf"a (wo|)men(?={_PHRASE_END}| \w+ing\b)", r"a \1man"),
    (rf"a (?=(?:two|three|four|five) \w+[^su ]s{_PHRASE_END})", ""),
    (rf"({_PREPOSITIONS}|(?!saying)\w+ing) it's(?= )", r"\1 its"),
    (rf"({'|'.join(_LOOKS)}) and \1(?![\w'-])", r"\1"),
)


def without_slips(text: str) -> str:
    """Such as "a suv", "a women on a horse", "a two monitors", "on it's side" and "a brick and brick tower"."""
    for slip, right in _MENDS:
        text = re.sub(rf"(?<![\w'-]){slip}", right, text)
    return with_articles_mended(text)
