"""MHCG's scores, against the libraries that the field uses."""

import shutil
from types import SimpleNamespace

import numpy as np
import open_clip
import pytest
import torch
from drawings import drawing
from pycocoevalcap.bleu.bleu import Bleu
from sklearn.metrics import precision_recall_fscore_support
from tiny_models import make_open_clip

from polycaption.core import PolycaptionError
from polycaption.core._backbone import backbone
from polycaption.core._coco import Category
from polycaption.core.hbop._blip import blip
from polycaption.core.metrics import _categories, _reference_free, _references
from polycaption.core.metrics._evaluation import Labels, Scorer

CAPTIONS = ["a red cat sits on the blue square", "the dog is on a green circle with a cat"]
GOLD = [["a red cat sits on a square", "the cat is on the blue square"], ["a dog is on a green circle", "a circle"]]


def test_category_scores_are_scikit_learns():
    said, present = np.random.default_rng(0).random((2, 60, 7)) < 0.3
    said[:, 0] = False
    ours = _categories.scores(counts := _categories.counts(said, present))
    micro, macro, each = (
        precision_recall_fscore_support(present, said, average=kind, zero_division=0)
        for kind in ("micro", "macro", None)
    )
    cf1 = 2 * macro[0] * macro[1] / (macro[0] + macro[1])  # the paper's, which is not the mean of F1s
    assert list(ours.values()) == pytest.approx([*micro[:3], *macro[:2], cf1])
    assert _categories.f1_by_category(counts) == pytest.approx(each[2])


def test_naming_takes_plurals_and_the_longest_phrase_and_leaves_people_out():
    names = ["person", "dog", "hot dog", "bus", "cat"]
    labels = Labels([Category(id=i, name=name) for i, name in enumerate(names)], np.ones((3, 5), dtype=bool))
    counts = labels.counts(
        ["A person with two Hot Dogs.", "buses and a puppy", "a catalogue"], {"dog": ["dog", "puppy"]}
    )
    assert [[n for n, said in zip(labels.names, row, strict=True) if said] for row in counts[:, 1]] == [
        ["hot dog"],
        ["dog", "bus"],
        [],
    ]


@pytest.mark.real
def test_synonyms_go_to_the_nearest_category_and_not_past_a_supercategory():
    categories = [Category(id=1, name="couch", supercategory="furniture"), Category(id=2, name="dog")]
    corpus = ["a puppy on a sofa", "some furniture"] * 2 + ["a hound"]
    assert _categories.synonyms(categories, corpus) == {"couch": ["couch", "sofa"], "dog": ["dog", "puppy"]}


def test_bleu_is_pycocoevalcaps():
    theirs = Bleu(4).compute_score(dict(enumerate(GOLD)), {i: [text] for i, text in enumerate(CAPTIONS)}, verbose=0)
    ours = _references.bleu4(np.array(list(map(_references.bleu_counts, [c.title() + "." for c in CAPTIONS], GOLD))))
    assert 0 < ours == pytest.approx(theirs[0][3])


@pytest.mark.skipif(not shutil.which("java"), reason="METEOR needs Java")
def test_meteor_survives_line_breaks_and_its_own_separator():
    assert _references.meteor(["a red\ncat ||| sits"], [["A red cat\r\nsits."]]) == pytest.approx(1)


def test_what_cannot_be_scored_says_why(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    systems = {"mine": CAPTIONS}
    assert "Java" in Scorer([], GOLD).score("METEOR", systems)["mine"]["unavailable"]
    assert "--pac-weights" in Scorer([], GOLD).score("RefPAC-S", systems)["mine"]["unavailable"]
    assert "--captions" in Scorer([], None).score("BLEU-4", systems)["mine"]["unavailable"]
    missing = Scorer([], None, pac_weights=tmp_path / "none.pth").score("PAC-S", systems)
    assert "none.pth" in missing["mine"]["unavailable"]


def test_bertscore_takes_the_best_reference(workshop, tmp_path):
    import transformers

    folder = shutil.copytree(workshop / "models/all-MiniLM-L6-v2", tmp_path / "bert")
    transformers.AutoTokenizer.from_pretrained(folder, model_max_length=64, cls_token="[CLS]").save_pretrained(folder)
    same, other = _references.bert_scores(CAPTIONS, [["a dog", CAPTIONS[0].upper()], ["a red square"]], str(folder))
    assert other < 0.95 < same == pytest.approx(1, abs=1e-4)


def test_clip_s_and_pac_s_follow_their_definitions_on_open_clips_own_embeddings(tmp_path):
    name, photos = make_open_clip(tmp_path / "clip"), [drawing(colour) for colour in ("red", "blue", "green", "black")]
    model, _, preprocess = open_clip.create_model_and_transforms(name.removeprefix("open_clip:"))
    captions, gold = CAPTIONS * 2, GOLD * 2
    with torch.no_grad():
        seen = model.eval().encode_image(torch.stack(list(map(preprocess, photos))), normalize=True)

        def read(texts):
            return model.encode_text(open_clip.tokenize([f"A photo depicts {t}" for t in texts], 24), normalize=True)

        cosine = (seen * read(captions)).sum(1).numpy()
        nearest = np.array([(read(own) @ read([text])[0]).max() for text, own in zip(captions, gold, strict=True)])
    assert cosine.max() > 0
    pac = 2 * cosine.clip(0)
    assert _reference_free.clip_s(name, photos, captions) == pytest.approx(2.5 * cosine.clip(0), abs=1e-5)
    assert _reference_free.ref_pac_s(name, photos, captions, gold) == pytest.approx(
        2 * pac * nearest / (pac + nearest), abs=1e-5
    )


def test_openais_weights_get_quickgelu_and_no_weights_are_refused(monkeypatch, tmp_path):
    (weights := tmp_path / "weights").touch()
    monkeypatch.setattr(open_clip, "download_pretrained", lambda config: weights)
    monkeypatch.setattr(open_clip.factory, "download_pretrained", lambda *a, **k: weights)
    monkeypatch.setattr(open_clip.factory, "load_checkpoint", lambda *a, **k: SimpleNamespace())
    kinds = {type(module).__name__ for module in backbone("open_clip:ViT-B-32:openai")._model.modules()}
    assert "QuickGELU" in kinds
    assert "GELU" not in kinds
    with pytest.raises(PolycaptionError, match="names no weights"):
        backbone("open_clip:ViT-B-32")


def test_blips_likelihood_is_transformers():
    model, photo = blip(), drawing("red")
    prompt = model.prompt_ids("a picture of")
    ids = torch.tensor([[*prompt, *model.token_ids("a cat"), model.end]])
    logits = model.model(model.pixels(photo, 224), ids, interpolate_pos_encoding=True).logits[0, len(prompt) - 1 : -1]
    expected = -torch.nn.functional.cross_entropy(logits, ids[0, len(prompt) :])
    assert _reference_free.blip_likelihoods(photo, ["a cat", CAPTIONS[1]])[0] == pytest.approx(
        expected.item(), rel=1e-3
    )
