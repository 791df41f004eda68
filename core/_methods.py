"""The names of the methods, scores and baselines. This imports nothing, so that `--help` can list them at once."""

DEFAULT_METHOD = "grounded"
METHODS = {
    "grounded": "different captions of the photo and its regions, each checked against it",
    "quick": "the same for the whole photo alone, in under half the time",
    "paper": "HBoP as the paper has it",
    "crop": "the same regions, each cut out and encoded alone",
    "nucleus": "samples for the whole photo",
    "greedy": "the likeliest caption of the whole photo, n times",
    "pnp": "PnP-VQA's patches, drawn by GradCAM",
}
COMPARED = ("greedy", "nucleus", "crop", "pnp", "paper", "quick", "whole-only", "grounded")
"""An experiment's rows. "whole-only" is `grounded` without regions."""
OTHER_PADDINGS = ("paper-unpadded", "paper-fully-padded")

TEXT_SCORES = ("BLEU-4", "METEOR", "BERTScore", "CLIP-S", "PAC-S", "RefPAC-S", "SigLIP", "BLIP")
BERT_MODEL = "FacebookAI/roberta-large"
BASELINES = ("averaging", "ties", "ensemble", "packllm", "fine-tune", "distillation")
ABLATIONS: dict[str, dict[str, object]] = {
    "no-lexicon": {"proposing": {"guidance": 0}},
    "no-grounding": {"proposing": {"grounding": 0}},
    "no-persistence": {"proposing": {"persistence": 0}},
    "no-glimpses": {"proposing": {"glimpses": 0}},
    "no-search": {"proposing": {"search": False}},
    "no-grammar": {"proposing": {"grammar": False, "spelling": False}},
    "no-restraint": {"proposing": {"restraint": False}},
    "no-pointing": {"pointing": False},
    "half-change": {"learning": {"kept": 0.5}},
    "whole-change": {"learning": {"kept": 1}},  # the default too, but programs may ask for it
    "no-recall": {"proposing": {"recall": 0}},
    "no-replay": {"learning": {"decoder_replay": {"outputs": 0, "captions": 0}}},
    "one-judgement": {"proposing": {"temperatures": [0.7]}},
    "image-side": {"learn_images": True},
}
"""Games that differ from the default one in these settings."""
