"""Cutting phrases from a caption, and finding those of another that could be added to it."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise, permutations

from polycaption.core._words import (
    COLOURS,
    LINKING,
    NO_ENDING,
    OPENING,
    SMALL,
    VAGUE,
    heads_of,
    is_plural,
    is_verb,
    joined,
    noun_phrases,
    stem,
    stems,
    things,
    with_articles_mended,
    words_of,
)

_PLAIN_ARTICLES = frozenset({"a", "an", "the"})
_POINTING_BACK = frozenset({"his", "her", "its", "their", "this", "these", "each", "another"})
_JOINING = frozenset({"and", ","})
_PARTICLES = frozenset({"up", "down", "out", "off"})
AUXILIARY = frozenset({"is", "are", "was", "has", "have"})


def _noun_places(words: list[str]) -> list[int]:
    """The heads, and words like "building" where they are hardly verbs: after an article, or last."""
    after_article = [place + 1 for place, word in enumerate(words[:-1]) if word in _PLAIN_ARTICLES]
    doubtful = [place for place in [*after_article, len(words) - 1] if words and words[place].endswith("ing")]
    return sorted({*heads_of(words), *(place for place in doubtful if [*words, ","][place + 1] in SMALL)})


def nouns(text: str) -> list[str]:
    """The last word of each noun phrase, in order."""
    words = words_of(text)
    return [words[place] for place in _noun_places(words)]


def _may_go_on(words: list[str], head: int) -> bool:
    """Whether it may be the "old" of "an old dining chair", "an old and dusty chair" or "an old photo"."""
    first, second, third = [*words[head + 1 :], ",", ",", ","][:3]
    if first == "and":
        return second not in SMALL and third not in NO_ENDING and not is_verb(third)
    return first in VAGUE or (first not in SMALL and (second not in SMALL or second in (",", "with")))


def _may_end(words: list[str], head: int) -> bool:
    first, second = [*words[head + 1 :], ",", ","][:2]
    return first != "of" and not _may_go_on(words, head) and (first in SMALL or second in _PLAIN_ARTICLES)


def _is_left_hanging(words: list[str], head: int) -> bool:
    """Whether it may be the "lit" of "a lit up clock", or the "man" of "while a man is waving"."""
    first, second = [*words[head + 1 :], ",", ","][:2]
    is_in_clause = not {"as", "while"}.isdisjoint(words[:head])
    return (first in _PARTICLES and second not in SMALL) or (is_in_clause and (first in AUXILIARY or is_verb(first)))


def phrase_ends(words: list[str]) -> list[int]:
    """How many of the `words` may be kept, for each noun that a caption could end on."""
    return [at + 1 for at in _noun_places(words) if _may_end(words, at) and not _is_left_hanging(words, at)]


def ending_on(text: str, wanted: Callable[[str], bool]) -> str:
    """`text` without the phrases that follow its last `wanted` noun. All of it, if it has none."""
    words = words_of(text)
    last = max((place for place in _noun_places(words) if wanted(words[place])), default=len(words))
    end = next((end for end in phrase_ends(words) if end > last), len(words))
    return joined(words[:end])


def _sure_noun_places(words: list[str]) -> list[int]:
    return [place for place in _noun_places(words) if is_plural(words[place]) or not _may_go_on(words, place)]


def _phrase_start(words: list[str], phrase: range) -> int:
    """Where a noun's own words start, in the `phrase` that reaches to it from the noun before."""
    if is_plural(words[phrase[-1]]):  # "the grass holding frisbees" is likelier than "the wooden dining chairs"
        phrase = range(max((p + 1 for p in phrase if words[p].endswith("ing")), default=phrase[0]), phrase.stop)
    articles = [place for place in phrase if words[place] in OPENING]
    bare = (place for place in phrase if words[place] not in SMALL and not is_verb(words[place]))
    return articles[-1] if articles else next(bare, phrase[-1])


def openings(text: str) -> dict[str, str]:
    """By its noun, each phrase that another caption could open on: "a wooden table", "the snow", "curtains"."""
    words, found = words_of(text), {}
    for previous, place in pairwise([-1, *_sure_noun_places(words)]):
        *before, noun = words[_phrase_start(words, range(previous + 1, place + 1)) : place + 1]
        if noun in COLOURS or not (LINKING - {"of"}).isdisjoint(before):
            continue
        own = [word for word in [*before, noun] if word not in SMALL]
        if any(one.startswith(other) for one, other in permutations(own, 2)):  # "a crowded crowd", "swiss sw airplane"
            before = [word for word in before[:1] if word in OPENING]
        found[noun] = with_articles_mended(" ".join(["the" if w in _POINTING_BACK else w for w in before] + [noun]))
    return found


def starting_on(text: str, wanted: Callable[[str], bool]) -> str:
    """`text` from the phrase of its first `wanted` noun. All of it, if it has none.

    Once its subject is gone, it ends before the next verb, which may be that subject's: "a man with a bag is walking".
    """
    words = [*words_of(text), ","]
    places = _sure_noun_places(words[:-1])
    first = next((index for index, place in enumerate(places) if wanted(words[place])), 0)
    if not first:
        return text
    start = _phrase_start(words, range(places[first - 1] + 1, places[first] + 1))
    acting = (place for place in places[first:] if is_verb(words[place + 1]) or words[place + 1] in AUXILIARY)
    end = next((place + 1 for place in acting if is_plural(words[place]) or _may_end(words, place)), -1)
    return joined(words[start:end])


def without_stutter(text: str) -> str:
    """`text` with no word twice in one noun phrase: "a union jack union flag"."""
    runs = groupby(words_of(text), lambda word: word in SMALL or is_verb(word))
    return joined([word for between, run in runs for word in (run if between else dict.fromkeys(run))])


def without_echoes(text: str, same: Callable[[str, str], bool], adds: Callable[[str, str], bool]) -> str:
    """`text` without the items of a list that name an earlier item again: "a tie and necktie", "a car and car traffic".

    One stays if its noun `adds` to the earlier one: "a pizza and a pizza cutter".
    """
    words = words_of(text)
    if not (heads := heads_of(words)):
        return text
    kept, listed, joint = words[: heads[0] + 1], heads[:1], 0
    for previous, head in pairwise(heads):
        item = words[previous + 1 : head + 1]
        if item[0] not in _JOINING or any(word in LINKING - _JOINING or is_verb(word) for word in item):
            kept, listed, joint = kept + item, [head], 0
            continue
        own = {*map(stem, item), stem("".join(item[-2:]))}
        echoed = (words[place] for place in listed if stem(words[place]) in own or same(words[place], item[-1]))
        if all(adds(item[-1], noun) for noun in echoed):
            listed = [place for place in listed if not _may_go_on(words, place)]
            kept, listed, joint = kept + item, [*listed, head], len(kept)
        elif joint and "and" in item and "and" not in kept[joint:]:
            kept[joint] = "and"
    return joined(kept + words[heads[-1] + 1 :])


def with_list_closed(text: str) -> str:
    """A cut can take a list's "and" away: "a stove, microwave"."""
    return re.sub(r", (?!and |or )(?=(?:an? )?[\w-]+(?: [\w-]+)?$)", " and ", text)


def standalone_things(text: str) -> Iterator[str]:
    """The noun phrases that can stand alone: those with "a", and plurals. Not "the ground", "her hand" or "a black"."""
    words = [*words_of(text), ","]
    for previous, head in pairwise([-1, *(head for head in heads_of(words) if words[head + 1] != "of")]):
        if _may_go_on(words, head) or words[head] in COLOURS:
            continue
        phrase = words[previous + 1 : head + 1]
        opening = next((word for word in reversed(phrase) if word in NO_ENDING and word != "of"), "of")
        if opening in ("a", "an"):
            yield " ".join(phrase[-1 - phrase[::-1].index(opening) :])
        elif opening in LINKING and is_plural(words[head]):
            yield noun_phrases(" ".join(phrase))[-1]


def is_left_out(thing: str, text: str) -> bool:
    """Whether the phrase `thing` names nothing that `text` does."""
    said = stems(text) | {stem("".join(pair)) for pair in pairwise(words_of(text))}  # "surf board" and "surfboard" too
    words = thing.split()
    return said.isdisjoint(map(stem, [words[-1], "".join(words[-2:])])) and things(text).isdisjoint(map(stem, words))
