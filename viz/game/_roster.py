"""The agents that a visitor can choose from."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from polycaption.core._errors import PolycaptionError
from polycaption.core._photos import Location
from polycaption.core.mhcg._store import architecture_of, shipped_agents


class Roster:
    def __init__(self, offered: Sequence[Path]) -> None:
        self.places: dict[str, Location] = {name: name for name in shipped_agents()}
        for folder in offered:
            self.places[self._free(folder.resolve().name)] = folder
        self._offered = list(self.places.values())

    def _free(self, name: str) -> str:
        name = first = name.replace(",", " ")
        copies = 1
        while name in self.places:
            copies += 1
            name = f"{first}-{copies}"
        return name

    def chosen(self, names: Sequence[str]) -> list[Location]:
        if unknown := [name for name in names if name not in self.places]:
            raise PolycaptionError(f"unknown agent '{unknown[0]}': choose from {', '.join(self.places)}, or add it")
        if len(set(names)) < 2:
            raise PolycaptionError("a game needs two agents or more; tick another first")
        return [self.places[name] for name in dict.fromkeys(names)]

    def add(self, files: Iterable[Path], root: Path) -> list[str]:
        """The names of the agents among the uploaded `files`. A visitor cannot make the app fetch or open a model."""
        folders = [file.parent for file in files if file.name == "agent.json"]
        if not folders:
            raise PolycaptionError("there is no agent.json among these files; choose an agent's folder, or a zip file")
        allowed = {model for place in self._offered for model in architecture_of(place).models}
        for folder in folders:
            if foreign := architecture_of(folder).models - allowed:
                raise PolycaptionError(
                    f"{folder / 'agent.json'}: needs the model {min(foreign)}; start the app with --agents to use it"
                )
        names = []
        for folder in folders:
            names.append(name := self._free("my-agent" if folder == root else folder.name))
            self.places[name] = home = root / f".{len(names)}" / name  # an agent takes its name from its folder
            home.mkdir(parents=True)
            for file in ("agent.json", "weights.safetensors"):
                if (folder / file).exists():
                    (folder / file).rename(home / file)
        return names
