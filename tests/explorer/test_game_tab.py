import json
import re
import shutil
import threading
import zipfile

import pytest
from browsing import eventually, upload
from playwright.sync_api import expect

from polycaption.core import Game, Judgement
from polycaption.core._samples import UNSEEN
from polycaption.core.mhcg import _learning, _pointing
from polycaption.core.mhcg._acceptance import judge
from polycaption.core.mhcg._run import read_events, record


@pytest.fixture
def events(table, agents):
    """What the engine gives by itself, in the first two rounds."""
    game = Game(table, agents)
    return game.play_round() + game.play_round()


def judgements(events):
    return [event for event in events if isinstance(event, Judgement)]


def shows(tab, event):
    assert tab.texts(".player .proposal, .player .current, .player .held") in (
        [event.proposal, event.current, event.held],
        [event.current, event.held, event.proposal],
    )
    assert event.image.endswith(tab(".table img").get_attribute("alt"))
    assert tab.numbers(".log-p") == pytest.approx([event.log_p_proposal, event.log_p_current], abs=0.06)
    assert tab.numbers(".ratio") == pytest.approx([event.r], abs=1e-3)
    assert tab.texts(".verdict b") == ["✓ Accepted" if event.accepted else "✗ Rejected"]


def lit(tab):
    return tab(".step[aria-current]").get_attribute("data-step")


def test_step_back_round_and_reset_show_the_engines_events(visit, events):
    tab, judged = visit(), judgements(events)
    assert (tab.texts(".moment"), lit(tab)) == (["Ready to play on 4 photos: press Step"], "perceive")
    shows(tab.click("Step"), judged[0])
    assert lit(tab) == "judge"
    shows(tab.click("Step"), judged[1])
    shows(tab.click("Back"), judged[0])
    tab.click("Play round")
    assert (lit(tab), tab(".curve").count()) == ("learn", 2)
    assert f"L = {events[25].decoder_loss:.2f}" in tab.texts("[data-step=learn]")[0]
    shows(tab.click("Step"), judged[24])
    tab.page.reload()
    shows(tab.idle(), judged[24])
    tab.click("Reset")
    assert tab(".curve").count() == 0
    shows(tab.click("Step"), judged[0])


def test_autoplay_goes_on_until_it_is_paused(visit):
    tab = visit().fill("Steps a second", 8).click("Play", wait=False)
    expect(tab(".moment")).to_contain_text("Round 2")
    before = tab.click("Pause").texts(".moment")
    tab.page.wait_for_timeout(500)
    assert tab.texts(".moment") == before


def test_stopped_learning_changes_nothing(visit, events, monkeypatch):
    go_on, minimise = threading.Event(), _learning.minimise

    def held_up(task, loss, *rest):
        return minimise(task, lambda batch: go_on.wait(60) and loss(batch), *rest)

    monkeypatch.setattr(_learning, "minimise", held_up)
    tab = visit().click("Play round", wait=False)
    expect(tab(".status")).to_contain_text(re.compile(r"ann learns: text decoder, 0 of \d+"))
    eventually(lambda: lit(tab) == "learn")
    tab.click("Stop", wait=False)
    expect(tab(".status")).to_contain_text("Stopping")
    go_on.set()
    assert "Stopped" in tab.idle().texts(".status")[0]
    assert tab(".curve").count() == 0
    shows(tab.click("Play round").click("Step"), judgements(events)[24])


def test_a_photo_a_round_or_a_sorted_row_is_selected_everywhere(visit, events):
    tab = visit().click("Play round").click("Play round").click("red.png")
    chain = [event for event in judgements(events) if event.image.endswith("red.png")]
    assert tab.texts(".chain .plain") == [event.proposal for event in chain]
    shows(tab.click("Round 1"), chain[0])
    tab.click("Δ log p").click(tab(".chain tbody tr").first)
    shows(tab, min(chain, key=lambda event: event.log_p_proposal - event.log_p_current))
    expect(tab(".chain tbody tr").first).to_have_attribute("aria-current", "true")
    tab.click(tab(".curve g[data-value='2']").first)
    shows(tab, chain[6])
    shows(tab.click("blue.png"), judgements(events)[24])
    assert tab(".thumb[aria-pressed=true]").get_attribute("title") == "blue.png"


def test_the_map_puts_the_photo_on_the_side_of_the_verdict(visit, events):
    tab, sides = visit().click("Play round"), set()
    for frame, event in enumerate(judgements(events)[:24], 1):
        if event.proposal != event.current and abs(gain := event.log_p_proposal - event.log_p_current) > 0.1:
            inside = tab.fill("Moment", frame)(".map").evaluate("""map => {
                const {cx, cy} = map.querySelector("[data-spot=photo] circle");
                return map.querySelector(".wins").isPointInFill(new DOMPoint(cx.baseVal.value, cy.baseVal.value)) }""")
            assert (inside, tab(".spot").count()) == (gain > 0, 3)
            sides.add(inside)
    assert sides == {True, False}


def test_words_learned_lead_to_their_judgement(visit, table, agents):
    tab = visit().click("Play round").click("Play round")
    assert {"blue from bob", "red from ann"} <= set(tab.texts("[data-panel=words] .chip"))
    assert "square from bob" not in tab.texts("[data-panel=words] .chip")
    assert tab.texts(".unseen th")[:2] == ["Before", "After round 2"]
    game, unseen = Game(table, agents), [sample.path for sample in UNSEEN.values()]
    for column in (2, 3):
        said = zip(*(agent.best_captions(unseen) for agent in game._now.agents.values()), strict=True)
        assert tab.texts(f".unseen tbody td:nth-child({column})") == [text for pair in said for text in pair]
        game.play_round(), game.play_round()
    tab.click("red from ann")
    assert (tab.texts(".proposal"), tab.texts(".verdict b")) == (["a red square"], ["✓ Accepted"])


def test_be_the_speaker_and_the_temperature(visit, events):
    tab = visit().click("red.png").fill("Your caption", "A red square.")
    assert all("✓ would accept" in text for text in tab.texts(".answer p"))
    assert "✗" in tab.fill("Your caption", "a blue square").texts(".answer p")[0]
    assert [text.split()[0] for text in tab.texts(".answer .chip")[:3]] == ["a", "blue", "square"]

    frame, refused = next((i, e) for i, e in enumerate(judgements(events), 1) if e.r < 0.5)
    tab.click("Play round").fill("Moment", frame).fill("Temperature", 50)
    softened, _ = judge(refused.log_p_proposal, refused.log_p_current, refused.u, 50)
    assert tab.numbers(".ratio") == pytest.approx([softened], abs=1e-3)
    assert softened > refused.r + 0.01
    assert "temperature=50" in tab.page.url


def test_always_accept_runs_beside_the_game(visit, table, agents):
    tab = visit().click("Play round")
    tab.click(tab.field("Run “always accept” beside it"))
    always = Game(table, agents, rule="always").play_round()[-1].joint_log_likelihood["ann"]
    assert tab(".curve").last.locator(".line").count() == 4
    assert f"ann: {always:.1f}".replace("-", "−") in tab.texts(".twin title")


def test_a_link_carries_agents_and_seed_and_a_bad_setting_is_named(visit, table, agents):
    tab = visit(query="agents=bob,ann&seed=7&speed=fast")
    assert "speed: Input should be a valid number" in tab.texts(".notice span")[0]
    assert f"u = {Game(table, agents[::-1], seed=7).step().u:.3f}" in tab.click("Step").texts("[data-step=judge]")[0]
    tab.click(tab("summary")).click(tab.field("ann"))
    assert "two agents or more" in tab.texts(".notice span")[0]
    expect(tab.field("ann")).to_be_checked()
    assert "seed=8" in tab.fill("Seed", 8).page.url


def test_a_preset_starts_a_new_game_and_its_twin_plays_by_it_too(visit, table, agents):
    tab = visit(query="agents=ann,bob&twin=true").click("Step")
    tab.click(tab("summary"))("[data-set=preset]").select_option("paper")
    expect(tab.page).to_have_url(re.compile("preset=paper"))
    assert "Table 2" in tab.idle().texts("#setup")[0]
    shows(tab.click("Step"), Game(table, agents, preset="paper").step())
    always = Game(table, agents, preset="paper", rule="always").play_round()[-1].joint_log_likelihood["ann"]
    assert f"ann: {always:.1f}".replace("-", "−") in tab.click("Play round").texts(".twin title")
    with zipfile.ZipFile(tab.download("Download the run and agents")) as run:
        assert json.loads(run.read("events.jsonl").splitlines()[0])["settings"]["learning"]["epochs"] == 10


def test_own_agents_and_photos(visit, agents, table, tmp_path):
    tab, name = visit(), "<img src=x onerror=alert(1)>${1+1}{{x}} фото.png"
    tab.click(tab("summary")).upload("Add an agent’s folder", shutil.copytree(agents[0], tmp_path / "cy"))
    tab.click(tab.field("ann"))
    assert sorted(tab.texts(".player h3")) == ["ann", "bob", "cy"]
    tab.upload("Upload photos", [upload(name, table[0].read_bytes()), upload("notes.jpg", b"words")])
    assert tab.texts(".notice span") == ["notes.jpg: not a photo in a known format, or damaged"]
    assert tab.texts(".table figcaption") == [name]
    assert len(tab.click("Play round").texts(".chain .plain")) == 3 * 2 * 3

    manifest = json.loads((agents[0] / "agent.json").read_text())
    manifest["architecture"]["language_model"] = "someone/else"
    tab.upload("Add agents from a zip", [upload("agent.json", json.dumps(manifest).encode())])
    assert "agent.json: needs the model someone/else" in tab.texts(".notice span")[0]


def test_the_coco_sample_takes_one_click(visit, coco_server, monkeypatch):
    monkeypatch.setattr("polycaption.viz.game._tab._COCO_PHOTOS", 14)
    tab = visit()
    tab.click(tab("summary")).click("200 COCO photos (a 290 MB download)")
    assert tab.texts(".moment") == ["Ready to play on 14 photos: press Step"]
    assert (tab(".thumb").count(), tab.click("Later")(".thumb").count()) == (12, 2)


def test_a_download_is_a_run_with_its_learned_agents(visit, events, tmp_path):
    tab = visit().click("Play round")
    archive = tab.click(tab("summary")).download("Download the run and agents")
    zipfile.ZipFile(archive).extractall(tmp_path)
    assert read_events(tmp_path / "events.jsonl")[-3:] == events[25:28]
    assert len(json.loads((tmp_path / "agents/ann/agent.json").read_text())["history"]) == 2
    assert Game(tmp_path / "photos", [tmp_path / "agents/ann", tmp_path / "agents/bob"]).step().round == 1
    tab.upload("Open a run", [upload("run.zip", archive.read_bytes())])
    assert "Replay" in tab.texts(".banner")[0]
    expect(tab(".thumb img")).to_have_count(4)


def test_a_download_shows_its_progress_and_can_be_stopped(visit, monkeypatch):
    go_on, view, downloads = threading.Event(), _pointing._view, []
    monkeypatch.setattr(_pointing, "_view", lambda *arguments: go_on.wait(60) and view(*arguments))
    tab = visit().click("Play round")
    tab.page.on("download", lambda download: downloads.append(download))
    tab.click(tab("summary")).click("Download the run and agents", wait=False)
    expect(tab(".status")).to_contain_text("Pointing, 0 of 2")
    tab.click("Stop", wait=False)
    expect(tab(".status")).to_contain_text("Stopping")
    go_on.set()
    tab.idle().click("Step")
    assert not downloads
    assert zipfile.is_zipfile(tab.download("Download the run and agents"))


def test_a_run_of_the_command_line_replays(visit, photos, agents, tmp_path):
    (photos / "red.png").rename(photos / "elsewhere.png")
    list(record(Game(photos, agents, teacher="blip"), 2, tmp_path / "run"))
    tab = visit()
    tab.click(tab("summary")).upload("Open a run", tmp_path / "run/events.jsonl")
    assert "1 of its photos is not here" in tab.texts(".banner")[0]  # an upload cannot name files to be opened
    tab.upload("Add its photos", photos / "elsewhere.png")
    judged = judgements(read_events(tmp_path / "run/events.jsonl"))
    for frame in (4, 30):
        shows(tab.fill("Moment", frame), judged[frame - 1])
    assert tab(".curve").count() == 2
    tab.upload("Open a run", [upload("events.jsonl", b"{}\n")])
    assert tab.texts(".notice span")[0].startswith("events.jsonl: line 1 is not an event")
    assert tab.click("Back to a live game")(".banner").count() == 0


def test_visitors_at_once_get_what_they_would_alone_in_six_tabs_of_one_browser(visit, table, agents):
    first = visit(query="agents=ann,bob&seed=0", wait=False)
    tabs = [
        first,
        *(visit(query=f"agents=ann,bob&seed={n}", context=first.page.context, wait=False) for n in range(1, 6)),
    ]
    for action in ("Play round", "Step"):
        for tab in tabs:
            tab.idle().click(action, wait=False)
    for seed, tab in enumerate(tabs):
        alone = Game(table, agents, seed=seed)
        alone.play_round()
        shows(tab.idle(), event := alone.step())
        assert f"u = {event.u:.3f}" in tab.texts("[data-step=judge]")[0]


def test_it_works_by_keyboard_in_the_dark_at_a_phones_width(visit):
    tab = visit(viewport={"width": 400, "height": 800}, color_scheme="dark")
    tab("summary").focus()
    for key in ("Tab", "Tab", "Enter", "Enter"):
        tab.page.keyboard.press(key)
        tab.idle()
    assert tab.texts(".moment") == ["Round 1, judgement 2"]
    assert tab.click("Play round").root.evaluate(
        "root => root.scrollWidth <= root.clientWidth && root.clientWidth > 330"
    )
    assert min(map(int, re.findall(r"\d+", tab(".moment").evaluate("h => getComputedStyle(h).color")))) > 200


def test_a_failure_is_shown_and_the_page_goes_on(visit):
    tab = visit(query="")  # the shipped agents do not fit the tiny models
    assert "does not belong to the agent.json" in tab.texts("[data-panel=stage] .problem")[0]
    tab.click(tab("summary"))
    for name in ("ann", "bob", "coco-a", "coco-b"):
        tab.click(tab.field(name))
    eventually(lambda: tab.texts(".player h3") == ["ann", "bob"])
