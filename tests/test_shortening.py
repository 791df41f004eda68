import pytest

from polycaption.core.hbop._shortening import shortened


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a goat on a hill near a barn with a ladder", "a goat on a hill near a barn"),
        ("a girl on a bench holding a violin", "a girl on a bench"),
        ("a goat in a red coat is eating", "a goat in a red coat"),
        ("a desk with a lamp, a cup and a pen on it", "a desk with a lamp, a cup and a pen"),
        ("a goat on a hill with a bag of hay", "a goat on a hill"),
        ("a goat on a hill with a black and white dog", "a goat on a hill"),
    ],
)
def test_the_last_phrase_goes(text, expected):
    assert shortened(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a goat on a hill",
        "a small goat on a hill",
        "a small boy jumping to catch a ball",
        "a small boy is getting ready to swim",
        "a goat stands between a barn and a tree",
        "a boy is putting a hat on a snowman",
        "a goat runs as a boy in a hat watches",
        "a piano with the lid raised",
        "a boy with his feet in the air",
        "a desk with pens, cups and books",
        "a goat is asleep and a boy is reading",
    ],
)
def test_a_caption_is_not_cut_where_too_little_is_left_or_it_waits_for_more(text):
    assert shortened(text) is None
