from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polycaption.core.hbop._phrasing import finished_text
from polycaption.core.hbop._slips import without_slips
from polycaption.core.hbop._views import everything
from polycaption.core.hbop._writing import Request, Row

SLIPS = {
    "a elephant at a airport": "an elephant at an airport",
    "a umbrella and a uniform": "an umbrella and a uniform",
    "an union jack on an unicycle near an unit": "a union jack on a unicycle near a unit",
    "a suv beside a rv on a urban street": "an suv beside an rv on an urban street",
    "a upturned hat on a unmade bed": "an upturned hat on an unmade bed",
    "an banana on an small plate by an fridge": "a banana on a small plate by a fridge",
    "a women holding a horse": "a woman holding a horse",
    "a men on a bench with a women": "a man on a bench with a woman",
    "a desk with a two monitors and a keyboard": "a desk with two monitors and a keyboard",
    "a bus on it's side": "a bus on its side",
    "a cat licking it's paw": "a cat licking its paw",
    "a man on a blue and blue surfboard": "a man on a blue surfboard",
    "a brick and brick tower": "a brick tower",
}
SOUND = [
    "an uninvited guest",
    "a sign with the letter a on it",
    "an suv with an led light and an hdtv",
    "a ledge above a urinal",
    "an herb garden by a sofa under a lamp",
    "a women's team by a men bathroom",
    "a two story house and a three tier cake",
    "a two stories building",
    "a dog that looks like it's smiling",
    "a sign saying it's closed",
    "a blue and blue-green kite",
    "a pizza and pizza cutter",
]


def finished(text):
    model = SimpleNamespace(text_of=lambda ids: " ".join(ids[:-1]), end="[SEP]")
    return finished_text(model, Row(Request(everything(8), "a"), [], [*text.split(), model.end]))


@pytest.mark.parametrize(("text", "expected"), SLIPS.items())
def test_a_finished_caption_has_its_slips_mended(text, expected):
    assert finished(text) == expected


@pytest.mark.parametrize("text", [*SOUND, *SLIPS.values()])
def test_sound_english_stays(text):
    assert without_slips(text) == text


@given(st.lists(st.sampled_from(list(SLIPS)), min_size=2, max_size=4))
def test_a_slip_is_mended_wherever_it_stands(texts):
    assert without_slips(", ".join(texts)) == ", ".join(SLIPS[text] for text in texts)
