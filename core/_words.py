"""As much English grammar as BLIP's short captions need. No list here names a thing."""

import re
from itertools import pairwise

_ARTICLES = "a an the some his her its their this these each every several many another very"
_LINKS = """and or but of with without in on at to for from by that which who while as is are was has have being be
    next near under over into onto through against between along across above below beside behind , - '"""
_OTHERS = "it them he she they there up down out off around inside outside together one two three four five other"
_NO_THINGS = "front top side middle lot lots group couple bunch pair variety close view picture photo image background"
_COLOURS = "black white gray grey silver gold brown tan red pink yellow green blue purple"  # an orange is a thing
_IRREGULAR = {"people": "person", "men": "man", "women": "woman", "children": "child"}

LINKING = frozenset(_LINKS.split())
NO_ENDING = LINKING | frozenset(_ARTICLES.split())
OPENING = frozenset(_ARTICLES.split()) - {"very"}
VAGUE = frozenset(_NO_THINGS.split())
COLOURS = frozenset(_COLOURS.split())
SMALL = NO_ENDING | VAGUE | frozenset(_OTHERS.split())


def words_of(text: str) -> list[str]:
    return re.findall(r"[\w'/-]+|[^\w\s]", text)


def joined(words: list[str]) -> str:
    return " ".join(words).replace(" ,", ",")


def stem(word: str) -> str:
    """The same for a noun and its regular plural, and not always a word: "hor" for "horse" and "horses"."""
    return re.sub(r"(?:s+e?s?|(?<=..[hoxz])es?)$", "", word)


def with_articles_mended(text: str) -> str:
    """An article is written before a bonus or a penalty has had its say on the noun: "a elephant"."""
    text = re.sub(r"(?<![\w'-])an (?=uni(?:on|form|c|t|vers)|utensil|urinal|eu)", "a ", text)
    # Before a preposition, "a" is the letter.
    return re.sub(r"(?<![\w'-])a (?=[aeio]|um)(?!one\b|eu|(?:and|at|in|is|of|on|or) )", "an ", text)


def is_plural(word: str) -> bool:
    return word.endswith("s") and not word.endswith(("ss", "us", "nis", "'s"))


def singular(noun: str) -> str:
    """Right for most nouns, and near enough for a text encoder in others: "knive", "puppie"."""
    return re.sub(r"(ss|[cs]h|x|[^aeiou]us)es$|s$", r"\1", noun) if is_plural(noun) else _IRREGULAR.get(noun, noun)


def is_verb(word: str) -> bool:
    return word.endswith(("ing", "ed")) and len(word) > 4


def is_stutter(text: str) -> bool:
    """Several words with no small one, such as "fork silver", in which no rule tells which is the noun."""
    return " " in text and SMALL.isdisjoint(words_of(text))


def heads_of(words: list[str]) -> list[int]:
    """Where each noun phrase ends."""
    return [
        place
        for place, (word, following) in enumerate(pairwise([*words, ","]))
        if word not in SMALL and not is_verb(word) and (following in SMALL or is_verb(following))
    ]


def content_words(text: str) -> set[str]:
    return {word for word in words_of(text) if word not in SMALL and word[0].isalpha()}


def stems(text: str) -> set[str]:
    return set(map(stem, words_of(text)))


def things(text: str) -> set[str]:
    """The stems of what a caption names: the last word of each noun phrase."""
    words = words_of(text)
    return {stem(words[place]) for place in heads_of(words)}


def complete_phrases(text: str, *, cut_off: bool) -> str:
    """`text` without the phrase in which it starts to repeat itself, or was `cut_off`, and all that follows.

    Shown a small region, BLIP stutters: "a racket and a racket". Forbidding the word only brings out its synonyms.
    """
    words = words_of(text)
    heads, own = heads_of(words), list(map(stem, words))

    def repeated(place: int) -> bool:
        named_before = place in heads and any(own[head] == own[place] for head in heads if head < place)
        verb_before = is_verb(words[place]) and words[place] in words[:place]
        pair_before = words[place - 1] not in SMALL and (own[place - 1], own[place]) in pairwise(own[:place])
        return words[place] not in SMALL and (
            named_before or verb_before or pair_before or own[place] == own[place - 1]
        )

    repeats = list(filter(repeated, range(1, len(words))))
    if repeats or cut_off or (words and words[-1] in NO_ENDING):
        stop = min(repeats, default=len(words))
        links = [place for place in range(stop) if words[place] in LINKING]
        if links:
            end = max((head + 1 for head in heads if head < links[-1] and words[head + 1] != "of"), default=0)
        else:
            end = _before_loop(words, heads, stop) if repeats else 0
        words = words[:end]
    return joined(words)


def _before_loop(words: list[str], heads: list[int], repeat: int) -> int:
    """How many words to keep of a caption that has no preposition or conjunction before the word at `repeat`."""
    own = list(map(stem, words))
    if own[repeat] == own[repeat - 1]:
        end = repeat
    elif own[repeat - 3 : repeat - 1] == own[repeat - 1 : repeat + 1]:
        end = repeat - 1
    else:
        end = max((head + 1 for head in heads if head < repeat), default=repeat)
    while end and words[end - 1] in NO_ENDING:
        end -= 1
    return end


def noun_phrases(text: str) -> list[str]:
    """Each thing with the word that describes it: "a pair of red shoes on a mat" has "red shoes" and "mat"."""
    words = ["a", *words_of(text)]
    pairs = (words[head - 1 : head + 1] for head in heads_of(words))
    return [head if before in SMALL or before.endswith("ing") else f"{before} {head}" for before, head in pairs]
