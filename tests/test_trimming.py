import pytest
from hypothesis import given
from hypothesis import strategies as st

from polycaption.core._words import words_of
from polycaption.core.hbop._trimming import (
    ending_on,
    is_left_out,
    openings,
    standalone_things,
    starting_on,
    with_list_closed,
    without_echoes,
    without_stutter,
)


@pytest.mark.parametrize(
    ("text", "other", "expected"),
    [
        ("a table", "an old dining chair near a table with red cups", ["red cups"]),
        ("a girl", "a girl holding flowers in her hand on the ground", ["flowers"]),
        ("an umbrella", "a black and a bag", ["a bag"]),
        ("a room", "a glass of water in front of bowls", ["a glass of water", "bowls"]),
        ("two benches and a vase", "a bench with vases", []),
        ("two wine glasses", "a wine glass", []),
        ("a skate board and a surfboard", "a skateboard and a surf board", []),
        ("a taxi", "a taxi cab", []),
        ("a carousel", "a car", ["a car"]),
        ("a kitchen", "a black and white stove", []),
        ("a kitchen", "a black and white photo of a train", ["a train"]),
        ("a street", "a tall building with a clock", ["a clock"]),
        ("a flower", "a blurry picture of a leaf on a green background", ["a leaf"]),
        ("a plate", "a fork and knife lying on a plate", ["a fork"]),
        ("a court", "a game of doubles in tennis", ["a game of doubles"]),
        ("a girl", "a girl in dress with shoes", ["shoes"]),
        ("a man in a cape", "a man in a cap", ["a cap"]),
    ],
)
def test_things_that_a_caption_leaves_out(text, other, expected):
    assert [thing for thing in standalone_things(other) if is_left_out(thing, text)] == expected


@pytest.mark.parametrize(
    ("text", "wanted", "expected"),
    [
        ("a dog with a ball in a park", "ball", "a dog with a ball"),
        ("a dog with a ball in a park", "dog park", "a dog with a ball in a park"),
        ("a dog with a ball in a park", "", "a dog with a ball in a park"),
        ("bananas, apples, and other fruit", "apples", "bananas, apples"),
        ("a plate of food on a table", "plate", "a plate of food"),
        ("a cat with black and white fur on a bed", "black", "a cat with black and white fur"),
        ("a tower in a chinese building", "chinese", "a tower in a chinese building"),
        ("a tall building in a city at night", "tall", "a tall building in a city"),
        ("a man holding a kite", "man", "a man"),
        ("a clock on a building in a city", "building", "a clock on a building"),
        ("an old dining chair in a room", "old", "an old dining chair"),
        ("a tower with a lit up clock at night", "lit", "a tower with a lit up clock"),
        ("a man by a pick up truck", "pick", "a man by a pick up truck"),
        ("a man holding a kite up in the air", "kite", "a man holding a kite"),
        ("a woman on a path as people are in the park", "people", "a woman on a path as people are in the park"),
        ("a man dressed as a giraffe on a street", "giraffe", "a man dressed as a giraffe"),
    ],
)
def test_a_caption_is_cut_after_the_phrase_of_its_last_wanted_noun(text, wanted, expected):
    assert ending_on(text, wanted.split().__contains__) == expected


@pytest.mark.parametrize(
    ("text", "wanted", "expected"),
    [
        ("a person on skis in the snow", "snow", "the snow"),
        ("a person on skis in the snow", "skis snow", "skis in the snow"),
        ("a dog is running on a lawn", "dog lawn", "a dog is running on a lawn"),
        ("a dog is running on a lawn", "", "a dog is running on a lawn"),
        ("a man with a suitcase is walking on a road", "suitcase", "a suitcase"),
        ("a person on a surfboard riding a wave", "surfboard", "a surfboard"),
        ("a man standing in front of a wall", "wall", "a wall"),
        ("a clock on a brick building in a city", "brick", "a brick building in a city"),
        ("a clock on a building with clouds", "building", "a building with clouds"),
        ("children on the grass holding frisbees", "frisbees", "frisbees"),
        ("men in white uniforms riding white horses", "horses", "white horses"),
        ("a person on skis riding on a slope", "skis", "skis"),
        ("people sitting under blue umbrellas", "umbrellas", "blue umbrellas"),
        ("a black and white dog on a bed", "dog", "a black and white dog on a bed"),
    ],
)
def test_a_caption_starts_at_the_phrase_of_its_first_wanted_noun(text, wanted, expected):
    assert starting_on(text, wanted.split().__contains__) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a steel refrigerator freezer refrigerator", "a steel refrigerator freezer"),
        ("a union jack union flag on a pole", "a union jack flag on a pole"),
        ("tennis players holding tennis rackets", "tennis players holding tennis rackets"),
        ("a red bus and a red car", "a red bus and a red car"),
        ("a black and white bag and bag strap", "a black and white bag and bag strap"),
    ],
)
def test_a_noun_phrase_has_no_word_twice(text, expected):
    assert without_stutter(text) == expected


def said_once(text):
    return without_echoes(text, lambda *pair: set(pair) == {"tie", "necktie"}, lambda noun, _: noun == "cutter")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a tie and necktie", "a tie"),
        ("a car and car traffic on a road", "a car on a road"),
        ("people holding surfboards and surf boards", "people holding surfboards"),
        ("a toilet, toilet seat, and toilet bowl in a bathroom", "a toilet in a bathroom"),
        ("a knife, fork and knife holder on a table", "a knife and fork on a table"),
        ("a tie, a necktie, and a hat", "a tie, and a hat"),
    ],
)
def test_a_list_names_each_thing_once(text, expected):
    assert said_once(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "a pizza and a pizza cutter",
        "a tennis racket and tennis ball",
        "a red and white bus and a red car",
        "a tie on a hanger and a necktie",
        "a dog with a dog toy",
        "a man sitting and a man standing",
        "",
    ],
)
def test_what_only_looks_like_an_echo_stays(text):
    assert said_once(text) == text


@given(st.lists(st.sampled_from(["a", "and", ",", "on", "tie", "necktie", "red", "car", "sitting"]), max_size=9))
def test_dropping_echoes_adds_no_word_and_keeps_the_first(words):
    kept = words_of(said_once(" ".join(words)))
    assert kept[:1] == words[:1]
    assert all(kept.count(word) <= words.count(word) for word in kept)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a kitchen with a stove, microwave", "a kitchen with a stove and microwave"),
        ("a cup, a plate, a red bowl", "a cup, a plate and a red bowl"),
        ("a table, and chairs", "a table, and chairs"),
        ("a tall, old tree in a park", "a tall, old tree in a park"),
    ],
)
def test_a_list_that_was_cut_gets_its_and_back(text, expected):
    assert with_list_closed(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a man on a blue tennis court in the snow", ["a man", "a blue tennis court", "the snow"]),
        ("a group of people near curtains", ["a group of people", "curtains"]),
        ("a boy with his racket at a parking meter", ["a boy", "the racket", "a parking meter"]),
        ("an old dining chair in the grass holding frisbees", ["an old dining chair", "frisbees"]),
        ("a bus that is red", ["a bus"]),
        ("a crowded crowd near a large eleph elephant", ["a crowd", "an elephant"]),
        ("", []),
    ],
)
def test_an_opening_is_a_whole_phrase_that_stands_without_the_rest(text, expected):
    assert list(openings(text).values()) == expected
