"""What a game tells of itself. A run's events.jsonl holds these, one a line."""

from dataclasses import dataclass, field
from typing import Any

RUN_VERSION = 1


@dataclass(frozen=True)
class Start:
    """Both agents have perceived every photo, and hold their own best caption of it."""

    type: str = field(default="start", init=False)
    version: int = field(default=RUN_VERSION, init=False)
    images: tuple[str, ...]
    settings: dict[str, Any]
    captions: dict[str, tuple[str, ...]]
    """By agent, in the order of `images`."""
    joint_log_likelihood: dict[str, float]


@dataclass(frozen=True)
class Judgement:
    """A listener weighs a proposal against its current caption, by the likelihood of its own latent under each."""

    type: str = field(default="judgement", init=False)
    round: int
    image: str
    speaker: str
    listener: str
    proposal: str
    current: str
    log_p_proposal: float
    log_p_current: float
    r: float
    u: float
    accepted: bool

    @property
    def held(self) -> str:
        """The listener's caption after the verdict."""
        return self.proposal if self.accepted else self.current


@dataclass(frozen=True)
class Learned:
    """An agent has learned from the captions that it holds. The losses include DER++'s terms."""

    type: str = field(default="learning", init=False)
    round: int
    agent: str
    decoder_loss: float
    encoder_loss: float
    image_encoder_loss: float | None = None
    """This and the next are None while the image side is frozen."""
    image_decoder_loss: float | None = None


@dataclass(frozen=True)
class RoundSummary:
    """The end of a round."""

    type: str = field(default="round", init=False)
    round: int
    acceptance: dict[str, float]
    """By listener: the share of this round's proposals that it accepted."""
    joint_log_likelihood: dict[str, float]
    """By agent: log p(z^A, z^B | c) of the captions that it holds, a mean over photos (Figure 2). It is taken
    before the round's learning, which would raise it whatever the captions were."""


Event = Start | Judgement | Learned | RoundSummary
