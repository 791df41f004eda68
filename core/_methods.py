"""The captioning methods' names. This imports nothing, so that `--help` can list them at once."""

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
