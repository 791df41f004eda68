"""A game written to a folder as it is played, and read back."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from polycaption.core import _processes
from polycaption.core._errors import PolycaptionError, cause
from polycaption.core._files import append, drop_scratch, require_unused, staged, write_text
from polycaption.core.mhcg._events import RUN_VERSION, Event, Judgement, Learned, RoundSummary, Start
from polycaption.core.mhcg._former import as_begun, completed
from polycaption.core.mhcg._game import Game
from polycaption.core.mhcg._position import load_position, save_position
from polycaption.core.mhcg._settings import GameSettings

EVENTS, AGENTS, _POSITION = "events.jsonl", "agents", "position.safetensors"
_KINDS: dict[str, TypeAdapter[Any]] = {k.type: TypeAdapter(k) for k in (Start, Judgement, Learned, RoundSummary)}


def record(game: Game, rounds: int, folder: Path, *, resume: bool = False) -> Iterator[RoundSummary]:
    """Play a new game to its round `rounds` into `folder`/events.jsonl, then save its agents in `folder`/agents.

    To `resume` is to go on from the last round that was finished in `folder`, with the result of an unbroken game.
    """
    with _processes.first_goes_first():
        if resume:
            drop_scratch(folder)
        if resume and (folder / EVENTS).exists():
            kept = _resumed(game, rounds, folder)
        else:
            require_unused(folder)
            kept = []
        finished = (folder / AGENTS).exists()
    if not _processes.is_first():  # it plays the same game, to do its share of the learning
        while not finished and game._now.round < rounds:
            game.play_round()
        return
    if not finished:
        events = game.events()
        # The start comes before anything is written, so that a game which cannot start leaves no folder.
        write_text(folder / EVENTS, event_lines(kept or [next(events)]))
        played = game._now.round
        while played < rounds:
            append(folder / EVENTS, event_lines([event := next(events)]))
            if isinstance(event, RoundSummary):
                save_position(game._now, folder / _POSITION)
                played = event.round
                yield event
        with staged(folder / AGENTS) as scratch:
            game.save_agents(scratch)
    (folder / _POSITION).unlink(missing_ok=True)


def _resumed(game: Game, rounds: int, folder: Path) -> list[Event]:
    """The events to keep, with `game` moved to just after them."""
    start, *rest = events = read_events(folder / EVENTS)
    assert isinstance(start, Start)
    game._settings = as_begun(game._settings, start.settings)
    then = {"photos": start.images, "agents": list(start.captions), **completed(start.settings, game._settings)}
    now = {"photos": game._images, "agents": list(game._now.agents), **game._settings.model_dump(mode="json")}
    if changed := [name for name in now if then.get(name) != now[name]]:
        raise PolycaptionError(f"{folder}: was begun with other settings ({changed[0]}), so it cannot be resumed")
    if (folder / AGENTS).exists():
        if (played := sum(isinstance(event, RoundSummary) for event in rest)) != rounds:
            raise PolycaptionError(f"{folder}: ended after round {played}; play on in a new run, with its agents")
        return events
    if not (folder / _POSITION).exists():
        return []
    position = load_position(folder / _POSITION, game._now)
    if position.round > rounds:
        raise PolycaptionError(f"{folder}: is past round {rounds} already; ask for {position.round} rounds or more")
    game._go_on_from(position)
    return [event for event in events if isinstance(event, Start) or event.round <= position.round]


def event_lines(events: Iterable[Event]) -> str:
    return "".join(json.dumps(dataclasses.asdict(event)) + "\n" for event in events)


def read_events(path: Path) -> list[Event]:
    """A run's events, the start first. A last line that a killed game left unfinished is not one."""
    events: list[Event] = []
    try:
        lines = path.read_bytes().splitlines(keepends=True)
    except OSError as error:
        raise PolycaptionError(f"{path}: {cause(error)}") from error
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            content = json.loads(line)
            if (version := content.get("version", 0)) > RUN_VERSION:
                raise PolycaptionError(f"{path}: has format version {version}; upgrade Polycaption to open it")
            event = _KINDS[content["type"]].validate_python(content)
            if not events:
                check = _check_for(event)
            check(event)
            events.append(event)
        except (ValidationError, ValueError, LookupError, AttributeError, TypeError) as error:
            if line.endswith(b"\n") or not events:
                raise PolycaptionError(f"{path}: line {number} is not an event of a game ({cause(error)})") from error
    if not events:
        raise PolycaptionError(f"{path}: is empty")
    return events


def _check_for(start: Event) -> Callable[[Event], None]:
    """What raises ValueError for an event that cannot be of the game which began with `start`."""
    if not isinstance(start, Start):
        raise ValueError("a game begins with its start")
    GameSettings.model_validate({name: start.settings[name] for name in ("rule", "temperature", "seed")})
    agents, images = set(start.captions), set(start.images)
    if not images or {len(own) for own in start.captions.values()} != {len(images)} or len(images) < len(start.images):
        raise ValueError("each agent needs one caption of each photo")

    def check(event: Event) -> None:
        match event:
            case Judgement():
                fits = event.image in images and event.listener in agents
            case Learned():
                fits = event.agent in agents
            case RoundSummary():
                fits = set(event.acceptance) == set(event.joint_log_likelihood) == agents
            case _:
                fits = event is start and set(start.joint_log_likelihood) == agents
        if not fits:
            raise ValueError("its photo or its agents are not those of the first line")

    return check
