"""The settings of agents and games. docs/mhcg.md says where the defaults differ from the paper, and why."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError

from polycaption.core._errors import PolycaptionError, cause

Rule = Literal["mh", "always", "never"]
Preset = Literal["default", "fluent", "paper"]
Teacher = Literal["blip", "hbop"]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Architecture(_Settings):
    """Which frozen models an agent stands on, and the sizes of its own parts."""

    image_backbone: str
    text_backbone: str
    language_model: str
    # The networks are built before their weights are read, so a damaged file must not ask for all the memory there is.
    dim: PositiveInt = Field(le=4096)
    encoder_width: PositiveInt = Field(default=128, le=2048)
    mapper_width: PositiveInt = Field(default=512, le=2048)
    prefix: PositiveInt = Field(default=4, le=32)
    lora_rank: PositiveInt = Field(default=8, le=256)
    lora_alpha: PositiveFloat = 16
    longest: PositiveInt = Field(default=30, le=512)
    """The most tokens in a caption."""

    @property
    def models(self) -> set[str]:
        return {self.image_backbone, self.text_backbone, self.language_model}


class Proposing(_Settings):
    """Equation 2. A photo gets one proposal, and so one judgement, for each temperature."""

    temperatures: tuple[NonNegativeFloat, ...] = Field(default=(0.7, 0.35, 0.001), min_length=1)
    top_p: float = Field(default=0.8, gt=0, le=1)
    repetition_penalty: float = Field(default=1.7, ge=1)
    guidance: NonNegativeFloat = 3.0
    """How strongly the agent's lexicon favours the words that fit the photo."""
    grounding: NonNegativeFloat = 1.0
    """How much the photos that a word was said of count in its fit, beside its text embedding."""
    persistence: NonNegativeFloat = 0.4
    """The share of the best unsaid word's bonus that the end of a caption loses. At 0.7 captions ramble."""
    recall: NonNegativeFloat = 0.5
    """How much the captions that it holds of similar photos count, beside its decoder, in a best caption.
    Proposals do without, or the agents would echo each other and find less."""
    glimpses: float = Field(default=0.6, ge=0, le=1)
    """The share of a word's fit that comes from the part of the photo which it fits best, in a best caption.
    Proposals do without: agents learn no more with them, and a game would have to hold them all."""
    search: bool = True
    """Whether a best caption is found by beam search, or is one of three tries as a game's first captions are."""
    grammar: bool = Field(default=False, exclude_if=lambda on: not on)
    """Whether a word that fits may only take the place of one of its kind. It is recorded only when on."""
    spelling: bool = Field(default=False, exclude_if=lambda on: not on)
    """Whether it joins tokens into a word only as its remembered captions do. Recorded like `grammar`."""
    restraint: bool = Field(default=False, exclude_if=lambda on: not on)
    """Whether it speaks with half its guidance and no persistence. Recorded like `grammar`."""

    @property
    def after_game(self) -> Self:
        """For best captions."""
        return self.model_copy(update=dict.fromkeys(IN_GAME, False))


IN_GAME = ("grammar", "spelling", "restraint")
"""The settings of `Proposing` that keep slips out of what agents learn. Afterwards they would cost recall."""
AFTER_GAME = ("glimpses", "search")
"""The settings of `Proposing` that no game depends on."""


class Replay(_Settings):
    """DER++'s weights in equation 8."""

    outputs: NonNegativeFloat  # alpha
    captions: NonNegativeFloat  # beta


class Learning(_Settings):
    """Lines 24 to 31 of Algorithm 1."""

    epochs: PositiveInt = 1
    least_steps: PositiveInt = 8  # so that a game on a handful of photos teaches something too
    batch_size: PositiveInt = 24
    replay_batch_size: PositiveInt = 8
    outputs_batch_size: PositiveInt = 4  # for the term on past outputs, which takes a pass of the past networks too
    dropout: float = Field(default=0, ge=0, lt=1)  # on LoRA's inputs
    noise: NonNegativeFloat = 0.5
    decoder_rate: PositiveFloat = 7e-4
    kept: float = Field(default=1, gt=0, le=1)
    """The share of a round's change to the decoder that stays, after WiSE-FT (Wortsman et al., 2022)."""
    encoder_rate: PositiveFloat = 1e-4
    image_rate: PositiveFloat = 1e-5
    decoder_replay: Replay = Replay(outputs=0.05, captions=0.5)
    encoder_replay: Replay = Replay(outputs=0.5, captions=0.5)  # for the image side too


class GameSettings(_Settings):
    rule: Rule = "mh"
    temperature: PositiveFloat = 1.0
    seed: int = 0
    proposing: Proposing = Proposing(grammar=True, spelling=True, restraint=True)
    learning: Learning = Learning()
    learn_images: bool = False
    teacher: Teacher | None = None
    pointing: bool = True
    """Whether the agents name regions for each other before they are saved."""


_TABLE_2 = Learning(
    epochs=10,
    least_steps=1,
    batch_size=40,
    replay_batch_size=40,
    outputs_batch_size=40,
    dropout=0.1,
    noise=0,
    decoder_rate=1e-4,
    encoder_rate=1e-6,
    image_rate=1e-6,
    decoder_replay=Replay(outputs=0.05, captions=0.05),
    encoder_replay=Replay(outputs=0.05, captions=0.05),
)
UNAIDED = Proposing(guidance=0, grounding=0, persistence=0, recall=0, glimpses=0, search=False)
PRESETS = {
    "default": GameSettings(),
    "fluent": GameSettings(),
    "paper": GameSettings(proposing=UNAIDED, learning=_TABLE_2, pointing=False),
}


def game_settings(preset: str = "default", **changes: object) -> GameSettings:
    if preset not in PRESETS:
        raise PolycaptionError(f"unknown preset '{preset}': choose from {', '.join(PRESETS)}")
    try:
        return GameSettings.model_validate(PRESETS[preset].model_dump() | changes)
    except ValidationError as error:
        raise PolycaptionError(cause(error)) from error
