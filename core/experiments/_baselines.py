"""The baselines of MHCG's second experiment, each with the settings that it is tuned over."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from polycaption.core._device import seeded
from polycaption.core.experiments._games import Entrant, agent_key, changed, entrant, photos_key, played
from polycaption.core.experiments._journal import Journal, fingerprint
from polycaption.core.mhcg._agent import Agent
from polycaption.core.mhcg._fusion import Ensemble, averaged, distilled, ties_merged
from polycaption.core.mhcg._settings import GameSettings
from polycaption.core.mhcg._store import load_agent, save_agent

GRIDS: dict[str, list[dict[str, Any]]] = {
    "averaging": [{"share": share} for share in (0.1, 0.3, 0.5, 0.7, 0.9)],
    "ties": [{"share": share, "density": density} for share in (0.1, 0.5, 0.9) for density in (0.2, 0.7)],
    "ensemble": [{"share": share} for share in (0.3, 0.5, 0.7)],
    "packllm": [{"temperature": temperature} for temperature in (0.1, 0.3, 1.0)],
    # Rates are times the game's, for the decoder. With no judge, a speaker may need its lexicon's whole help.
    "fine-tune": [*({"rate": rate} for rate in (1 / 3, 1, 3)), {"rate": 1, "restraint": False, "kept": 0.5}],
    "distillation": [{"rate": rate} for rate in (1 / 9, 1 / 3, 1, 3)],
}
_MERGES: dict[str, Callable[..., Any]] = {
    "averaging": averaged,
    "ties": ties_merged,
    "ensemble": Ensemble,
    "packllm": Ensemble,
}


@dataclass(frozen=True)
class Contest:
    """Two agents, and the photos and rounds that a method which learns may use."""

    journal: Journal
    agents: tuple[Agent, Agent]
    photos: Sequence[Path]
    rounds: int
    settings: GameSettings

    def game(self, name: str, changes: dict[str, Any]) -> dict[str, Entrant]:
        settings = changed(self.settings, changes)
        after, _ = played(self.journal, name, self.photos, self.agents, settings, self.rounds)
        return {f"{name} {agent.name}": entrant(agent, settings) for agent in after}

    def baseline(self, name: str, choice: dict[str, Any]) -> dict[str, Entrant]:
        """Its rows: one if it makes one captioner of the two, else one for each agent."""
        if name in _MERGES:
            make = partial(_MERGES[name], *self.agents, **choice)
            return {name: Entrant([name, choice, self._keys], make, self.settings.proposing.after_game)}
        learning = {"decoder_rate": choice["rate"] * self.settings.learning.decoder_rate}
        if name == "fine-tune":
            learning["kept"] = choice.get("kept", self.settings.learning.kept)
            proposing = {"restraint": choice.get("restraint", self.settings.proposing.restraint)}
            return self.game(name, {"rule": "always", "proposing": proposing, "learning": learning})
        settings = changed(
            self.settings, {"learning": learning | {"epochs": self.rounds * self.settings.learning.epochs}}
        )
        pairs = self.agents, self.agents[::-1]
        return {f"{name} {pair[0].name}": entrant(self._distilled(*pair, settings), settings) for pair in pairs}

    @property
    def _keys(self) -> list[str]:
        return list(map(agent_key, self.agents))

    def _distilled(self, student: Agent, teacher: Agent, settings: GameSettings) -> Agent:
        rules = settings.model_dump(mode="json", exclude={"pointing": True, "proposing": {"search"}})
        key = [self._keys, photos_key(self.photos), rules]
        folder = self.journal.folder("runs") / f"distillation-{fingerprint(key)[:8]}" / student.name
        if not folder.exists():
            save_agent(distilled(student, teacher, self.photos, settings, seeded(settings.seed)), folder)
        return load_agent(folder)
