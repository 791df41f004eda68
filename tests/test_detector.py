import pytest
import torch
import transformers
from drawings import drawing
from torchvision.ops import box_convert

from polycaption.core._hub import OWL_VIT, model_folder, shared, tokenizer_of
from polycaption.core.hbop._detector import Detections, Detector
from polycaption.core.hbop._hierarchy import WHOLE, Region


@pytest.mark.real
def test_a_detections_own_box_scores_as_in_transformers():
    folder, photo, names = model_folder(OWL_VIT), drawing("red"), ["square", "snowboarder", "t-shirt"]
    pixels = transformers.AutoProcessor.from_pretrained(folder)(images=photo, return_tensors="pt")
    tokens = tokenizer_of(folder)(names, padding="max_length", max_length=16, return_tensors="pt")
    with torch.no_grad():
        theirs = transformers.OwlViTForObjectDetection.from_pretrained(folder)(**pixels, **tokens)
    ours = Detections(photo)
    for name, logit, place in zip(names, *theirs.logits[0].max(0), strict=True):
        region = Region("regional", box_convert(theirs.pred_boxes[0, place][None], "cxcywh", "xyxy"))
        assert ours.scores(names, region)[name] == pytest.approx(float(logit), abs=0.1)


def test_any_name_has_a_score_and_no_names_have_none():
    found, names = Detections(drawing("red")), ["cat", "-".join(["red"] * 30), "cat"]
    assert list(found.scores(names, WHOLE)) == names[:2]
    assert found.scores([], WHOLE) == {}


def test_names_that_are_embedded_together_do_not_see_each_other():
    detector, names = shared(Detector, OWL_VIT), ["red t-shirt", "dog", "blue circle", "square"]
    tokenizer, model = tokenizer_of(model_folder(OWL_VIT)), detector.model.owlvit
    with torch.no_grad():
        alone = [model.text_model(tokenizer(name, return_tensors="pt").input_ids) for name in names]
        expected = model.text_projection(torch.cat([text.last_hidden_state[:, -1] for text in alone]))
    torch.testing.assert_close(detector.queries(names), expected)
