"""The settings of agents and games. docs/mhcg.md says where the defaults differ from the paper, and why."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt

Rule = Literal["mh", "always", "never"]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Architecture(_Settings):
    """Which frozen models an agent stands on, and the sizes of its own parts."""

    image_backbone: str
    text_backbone: str
    language_model: str
    dim: PositiveInt
    encoder_width: PositiveInt = 128
    mapper_width: PositiveInt = 512
    prefix: PositiveInt = 4
    lora_rank: PositiveInt = 8
    lora_alpha: PositiveFloat = 16


class Proposing(_Settings):
    """Equation 2. A photo gets one proposal, and so one judgement, for each temperature."""

    temperatures: tuple[NonNegativeFloat, ...] = Field(default=(0.7, 0.35, 0.001), min_length=1)
    top_p: float = Field(default=0.8, gt=0, le=1)
    repetition_penalty: float = Field(default=1.7, ge=1)


class Replay(_Settings):
    """DER++'s weights in equation 8."""

    outputs: NonNegativeFloat  # alpha
    captions: NonNegativeFloat  # beta


class Learning(_Settings):
    """Line 25 of Algorithm 1."""

    epochs: PositiveInt = 2
    least_steps: PositiveInt = 8  # so that a game on a handful of photos teaches something too
    batch_size: PositiveInt = 24
    replay_batch_size: PositiveInt = 8
    noise: NonNegativeFloat = 0.5
    decoder_rate: PositiveFloat = 7e-4
    encoder_rate: PositiveFloat = 1e-4
    decoder_replay: Replay = Replay(outputs=0.05, captions=0.5)
    encoder_replay: Replay = Replay(outputs=0.5, captions=0.5)


class GameSettings(_Settings):
    rule: Rule = "mh"
    temperature: PositiveFloat = 1.0
    seed: int = 0
    proposing: Proposing = Proposing()
    learning: Learning = Learning()
