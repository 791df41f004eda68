"""As much English grammar as BLIP's short captions need. No list here names a thing."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

_ARTICLES = "a an the some his her its their this these each every several many another very"
_LINKS = """and or but of with without in on at to for from by that which who while as is are was has have being be
    next near under over into onto through against between along across above below beside behind , - '"""
_OTHERS = "it them he she they there up down out off around inside outside together one two three four five other"
_NO_THINGS = "front top side middle lot lots group couple bunch pair variety close view picture photo image background"

_LINKING = frozenset(_LINKS.split())
NO_ENDING = _LINKING | frozenset(_ARTICLES.split())
_OPENING = frozenset(_ARTICLES.split()) - {"very"}
_PLAIN_ARTICLES = frozenset({"a", "an", "the"})
_AUXILIARY = frozenset({"is", "are", "was", "has", "have"})
_VAGUE = frozenset(_NO_THINGS.split())
_SMALL = NO_ENDING | _VAGUE | frozenset(_OTHERS.split())


def _words(text: str) -> list[str]:
    return re.findall(r"[\w'/-]+|[^\w\s]", text)


def _text(words: list[str]) -> str:
    return " ".join(words).replace(" ,", ",")


def _stem(word: str) -> str:
    """The same for a noun and its regular plural, and not always a word: "hor" for "horse" and "horses"."""
    return re.sub(r"(?:s+e?s?|(?<=..[hoxz])es?)$", "", word)


def with_articles_mended(text: str) -> str:
    """An article is written before a bonus or a penalty has had its say on the noun: "a elephant"."""
    # Before a preposition, "a" is the letter.
    return re.sub(r"(?<![\w'-])a (?=[aeio]|um)(?!one\b|eu|(?:and|at|in|is|of|on|or) )", "an ", text)


def _is_verb(word: str) -> bool:
    return word.endswith(("ing", "ed")) and len(word) > 4


def _heads(words: list[str]) -> list[int]:
    """Where each noun phrase ends."""
    return [
        place
        for place, (word, following) in enumerate(pairwise([*words, ","]))
        if word not in _SMALL and not _is_verb(word) and (following in _SMALL or _is_verb(following))
    ]


def content_words(text: str) -> set[str]:
    return {word for word in _words(text) if word not in _SMALL and word[0].isalpha()}


def stems(text: str) -> set[str]:
    return set(map(_stem, _words(text)))


def things(text: str) -> set[str]:
    """The stems of what a caption names: the last word of each noun phrase."""
    words = _words(text)
    return {_stem(words[place]) for place in _heads(words)}


def complete_phrases(text: str, *, cut_off: bool) -> str:
    """`text` without the phrase in which it starts to repeat itself, or was `cut_off`, and all that follows.

    Shown a small region, BLIP stutters: "a racket and a racket". Forbidding the word only brings out its synonyms.
    """
    words = _words(text)
    heads, own = _heads(words), list(map(_stem, words))

    def repeated(place: int) -> bool:
        named_before = place in heads and any(own[head] == own[place] for head in heads if head < place)
        verb_before = _is_verb(words[place]) and words[place] in words[:place]
        pair_before = words[place - 1] not in _SMALL and (own[place - 1], own[place]) in pairwise(own[:place])
        return words[place] not in _SMALL and (
            named_before or verb_before or pair_before or own[place] == own[place - 1]
        )

    repeats = list(filter(repeated, range(1, len(words))))
    if repeats or cut_off or (words and words[-1] in NO_ENDING):
        stop = min(repeats, default=len(words))
        links = [place for place in range(stop) if words[place] in _LINKING]
        if links:
            end = max((head + 1 for head in heads if head < links[-1] and words[head + 1] != "of"), default=0)
        else:
            end = _before_loop(words, heads, stop) if repeats else 0
        words = words[:end]
    return _text(words)


def _before_loop(words: list[str], heads: list[int], repeat: int) -> int:
    """How many words to keep of a caption that has no preposition or conjunction before the word at `repeat`."""
    own = list(map(_stem, words))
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
    words = ["a", *_words(text)]
    pairs = (words[head - 1 : head + 1] for head in _heads(words))
    return [head if before in _SMALL or before.endswith("ing") else f"{before} {head}" for before, head in pairs]


def _noun_places(words: list[str]) -> list[int]:
    """The heads, and words like "building" where they are hardly verbs: after an article, or last."""
    after_article = [place + 1 for place, word in enumerate(words[:-1]) if word in _PLAIN_ARTICLES]
    doubtful = [place for place in [*after_article, len(words) - 1] if words and words[place].endswith("ing")]
    return sorted({*_heads(words), *(place for place in doubtful if [*words, ","][place + 1] in _SMALL)})


def nouns(text: str) -> list[str]:
    """The last word of each noun phrase, in order."""
    words = _words(text)
    return [words[place] for place in _noun_places(words)]


def _may_go_on(words: list[str], head: int) -> bool:
    """Whether it may be the "old" of "an old dining chair", "an old and dusty chair" or "an old photo"."""
    first, second, third = [*words[head + 1 :], ",", ",", ","][:3]
    if first == "and":
        return second not in _SMALL and third not in NO_ENDING and not _is_verb(third)
    return first in _VAGUE or (first not in _SMALL and (second not in _SMALL or second in (",", "with")))


def _may_end(words: list[str], head: int) -> bool:
    first, second = [*words[head + 1 :], ",", ","][:2]
    return first != "of" and not _may_go_on(words, head) and (first in _SMALL or second in _PLAIN_ARTICLES)


def ending_on(text: str, wanted: Callable[[str], bool]) -> str:
    """`text` without the phrases that follow its last `wanted` noun. All of it, if it has none."""
    words = _words(text)
    places = _noun_places(words)
    last = max((place for place in places if wanted(words[place])), default=len(words))
    end = next((place + 1 for place in places if place >= last and _may_end(words, place)), len(words))
    return _text(words[:end])


def starting_on(text: str, wanted: Callable[[str], bool]) -> str:
    """`text` from the phrase of its first `wanted` noun. All of it, if it has none.

    Once its subject is gone, it ends before the next verb, which may be that subject's: "a man with a bag is walking".
    """
    words = [*_words(text), ","]
    places = [place for place in _noun_places(words[:-1]) if not _may_go_on(words, place)]
    first = next((index for index, place in enumerate(places) if wanted(words[place])), 0)
    if not first:
        return text
    phrase = range(places[first - 1] + 1, places[first] + 1)
    articles = [place for place in phrase if words[place] in _OPENING]
    bare = (place for place in phrase if words[place] not in _SMALL and not _is_verb(words[place]))
    start = articles[-1] if articles else next(bare, phrase[-1])
    acting = (place for place in places[first:] if _is_verb(words[place + 1]) or words[place + 1] in _AUXILIARY)
    end = next((place + 1 for place in acting if _may_end(words, place)), -1)
    return _text(words[start:end])


def _standalone_phrases(text: str) -> Iterator[list[str]]:
    """The noun phrases that can stand alone: those with "a", and plurals. Not "the ground" or "her hand"."""
    words = [*_words(text), ","]
    for previous, head in pairwise([-1, *(head for head in _heads(words) if words[head + 1] != "of")]):
        if _may_go_on(words, head):
            continue
        phrase = words[previous + 1 : head + 1]
        opening = next((word for word in reversed(phrase) if word in NO_ENDING and word != "of"), "of")
        if opening in ("a", "an"):
            yield phrase[-1 - phrase[::-1].index(opening) :]
        elif opening in _LINKING and words[head].endswith("s"):
            yield noun_phrases(" ".join(phrase))[-1].split()


def things_left_out(text: str, other: str) -> list[str]:
    """Noun phrases of `other` that could be added to `text`, and name nothing that it does."""
    said = stems(text) | {_stem("".join(pair)) for pair in pairwise(_words(text))}  # "surf board" and "surfboard" too
    named = things(text)
    return [
        " ".join(phrase)
        for phrase in _standalone_phrases(other)
        if said.isdisjoint(map(_stem, [phrase[-1], "".join(phrase[-2:])])) and named.isdisjoint(map(_stem, phrase))
    ]
