import json
import math
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

import pytest
import torch

from polycaption.core import Game, Judgement, Learned, PolycaptionError, RoundSummary, Start
from polycaption.core._progress import reporting
from polycaption.core.mhcg._store import load_agent


def judgements(events):
    return [event for event in events if isinstance(event, Judgement)]


def test_a_round_is_algorithm_1(photos, agents):
    game = Game(photos, agents)
    start, *_ = events = game.play_round()
    assert [type(event) for event in events] == [Start, *[Judgement] * 24, Learned, Learned, RoundSummary]
    assert [(e.speaker, e.listener) for e in judgements(events)] == [("ann", "bob")] * 12 + [("bob", "ann")] * 12

    held = {name: dict(zip(start.images, captions, strict=True)) for name, captions in start.captions.items()}
    for event in judgements(events + game.play_round()):
        assert event.current == held[event.listener][event.image]
        assert event.r == math.exp(min(0, event.log_p_proposal - event.log_p_current))
        assert event.accepted == (event.u < event.r)
        if event.accepted:
            held[event.listener][event.image] = event.proposal
    assert game.captions == held
    assert {event.accepted for event in judgements(events)} == {True, False}
    assert events[-1].acceptance["bob"] == fmean(event.accepted for event in judgements(events)[:12])


def test_the_listener_judges_by_its_own_latent_and_encoder(photos, agents):
    event, bob = Game(photos, agents).step(), load_agent(agents[1])
    expected = bob.score(bob.perceive([event.image] * 2), [event.proposal, event.current])
    assert [event.log_p_proposal, event.log_p_current] == pytest.approx(expected, rel=1e-4)


def test_the_joint_log_likelihood_sums_both_agents(photos, agents):
    game = Game(photos, agents)
    summary = game.play_round()[-1]
    images, captions = zip(*game.captions["ann"].items(), strict=True)
    expected = sum(fmean(agent.score(agent.perceive(images), captions)) for agent in map(load_agent, agents))
    assert summary.joint_log_likelihood["ann"] == pytest.approx(expected, rel=1e-4)


def test_a_seed_gives_the_same_game_by_step_by_round_and_beside_another(photos, agents):
    def two_rounds(seed):
        game = Game(photos, agents, seed=seed)
        torch.rand(seed + 1)
        return judgements(game.play_round() + game.play_round())

    alone, stepped = two_rounds(1), Game(photos, agents, seed=1)
    assert [stepped.step() for _ in alone] == alone
    same, other = ThreadPoolExecutor(2).map(two_rounds, [1, 2])
    assert same == alone != other


def test_an_interrupted_game_goes_on_as_if_it_had_not_been(photos, agents):
    def stop(task, done, total):
        if "learns" in task and done == 3:
            raise KeyboardInterrupt

    broken, whole = Game(photos, agents), Game(photos, agents)
    with reporting(stop), pytest.raises(KeyboardInterrupt):
        broken.play_round()
    assert broken.play_round() == whole.play_round()[-3:]
    assert broken.step() == whole.step()


@pytest.mark.parametrize(("rule", "share"), [("always", 1), ("never", 0)])
def test_the_other_rules(photos, agents, rule, share):
    assert Game(photos, agents, rule=rule).play_round()[-1].acceptance == {"ann": share, "bob": share}


def test_the_temperature_divides_the_log_ratio(photos, agents):
    worse = [e for e in judgements(Game(photos, agents, temperature=1000).play_round()) if e.r < 1]
    assert worse
    assert all(e.r == pytest.approx(math.exp((e.log_p_proposal - e.log_p_current) / 1000)) for e in worse)


def test_every_pair_of_three_speaks_and_namesakes_stay_apart(photos, agents):
    events = Game(photos / "red.png", [*agents, agents[0]]).play_round()
    assert list(events[-1].acceptance) == ["ann", "bob", "ann-2"]
    assert len({(event.speaker, event.listener) for event in judgements(events)}) == 6


@pytest.mark.parametrize("options", [{"temperature": 0}, {"temperature": math.nan}, {"rule": "sometimes"}])
def test_bad_settings_are_named(photos, agents, options):
    with pytest.raises(PolycaptionError, match=next(iter(options))):
        Game(photos, agents, **options)


def test_play_writes_the_events_and_the_learned_agents(run, photos, agents, tmp_path):
    for name in ("one", "two"):
        status, out, err = run("play", "--images", photos, "--agents", *agents, "--rounds", 2, "--out", tmp_path / name)
        assert (status, err, out.count("accepted")) == (0, [], 4)
    log = (tmp_path / "one/events.jsonl").read_text()
    assert log == (tmp_path / "two/events.jsonl").read_text()
    events = [json.loads(line) for line in log.splitlines()]
    assert (events[0]["type"], events[0]["version"], events[-1]["type"], events[-1]["round"]) == (
        "start",
        1,
        "round",
        2,
    )
    fields = "type round image speaker listener proposal current log_p_proposal log_p_current r u accepted"
    assert list(events[1]) == fields.split()

    before, after = load_agent(agents[0]), load_agent(tmp_path / "one/agents/ann")
    assert [step["step"] for step in after.history] == ["pretrain", "game round", "game round"]
    assert not torch.equal(before.networks.decoder.mapper[0].weight, after.networks.decoder.mapper[0].weight)
