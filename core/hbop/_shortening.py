"""A caption without its last phrase. BLIP names first what it is sure of, and a longer caption invents more."""

import re

from polycaption.core._words import LINKING, is_verb, joined, words_of
from polycaption.core.hbop._trimming import AUXILIARY, phrase_ends

LEAST_WORDS = 5
_NEW_PHRASE = LINKING - {"to", ",", "-", "'"}
# Each of these waits for more: "a dog runs as a man", "a toilet with the seat", "a sink, a mirror".
_UNFINISHED = re.compile(
    r"\b(while|as|between|puts|putting|places|placing)\b|\bwith (his|her|its|their|the|one)( \S+){1,2}$|,(?!.* and )"
)


def shortened(text: str) -> str | None:
    """The longest opening of `text` that ends on a noun and reads as a whole caption, if there is one."""
    words = words_of(text)
    ends = (end for end in reversed(phrase_ends(words)) if LEAST_WORDS <= end < len(words))
    return next((joined(words[:end]) for end in ends if _stands_without(words[:end], words[end])), None)


def _stands_without(kept: list[str], following: str) -> bool:
    is_new_subject = following in AUXILIARY and "and" in kept  # "a pizza is on a plate and a lady" is smiling
    return (following in _NEW_PHRASE or is_verb(following)) and not (is_new_subject or _UNFINISHED.search(joined(kept)))
