"""The command `polycaption app`, on the real models and the shipped agents."""

import json
import shutil
from importlib.resources import files

import pytest
from browsing import Tab, served, upload

from polycaption.core import Game, sample_photos

pytestmark = pytest.mark.real


def test_a_cold_start_with_a_proxy_set_two_visitors_and_every_tab(visit, monkeypatch, tmp_path):
    photos, shipped = list(sample_photos().values()), files("polycaption.checkpoints") / "results"
    alone = [Game(photos, seed=seed).step() for seed in (0, 1)]
    mine = shutil.copytree(shipped / "hbop", tmp_path / "mine")
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "uploads"))
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with served("--results", mine) as address:
        tabs = [visit(query=f"seed={seed}", address=address, wait=False) for seed in (0, 1)]
        for tab in tabs:
            tab.idle().click("Step", wait=False)
        for tab, event in zip(tabs, alone, strict=True):
            assert tab.idle().texts(".proposal") == [event.proposal]
            assert f"u = {event.u:.3f}" in tab.texts("[data-step=judge]")[0]

        page = tabs[0].page
        page.get_by_role("tab", name="Caption").click()
        tab = Tab(page, "caption").idle()
        assert "coffee" in " ".join(tab.texts("[data-panel=chosen] .text"))
        assert all(tab(f"[data-level={level}]").count() for level in ("global", "regional", "fine"))

        page.get_by_role("tab", name="Results").click()
        tab = Tab(page, "results").idle()
        before, after = tab.texts(".fusion tbody tr:first-child td")
        assert ("motorcycle" in before, "motorcycle" in after) == (False, True)
        assert "Table 7" in tab.texts(".report h2")
        assert tab(".report table").first.evaluate("table => table.scrollWidth - table.clientWidth") == 0
        assert "category" in tab(".report img").get_attribute("alt")
        assert "by round" in tab.click("MHCG: two datasets")(".report img").get_attribute("alt")
        assert "Ablations" in tab.click("MHCG: ablations").texts(".report h2")
        assert tab.click("yours: mine").texts(".report h1") == ["HBoP on 100 photos"]
        tab.upload("Upload photos", [upload("cat.png", sample_photos()["cat"].read_bytes())])
        assert "cat" in tab.texts(".fusion tbody td")[-1]

        results = json.loads((mine / "results.json").read_text()) | {"photos": "<i>![](http://127.0.0.1:9/x)</i>"}
        tab.upload("Open your results.json", [upload("results.json", json.dumps(results).encode())])
        assert tab.texts(".report h1") == [f"HBoP on {results['photos']} photos"]
        tab.upload("Open your results.json", [upload("results.json", b"[]")])
        assert "results.json: not the results.json of an experiment" in tab.texts(".notice span")[0]
    assert {left.name for left in (tmp_path / "uploads").rglob("*")} <= {"vibe_edit_history"}  # Gradio's, and empty
