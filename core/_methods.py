"""The captioning methods' names. This imports nothing, so that `--help` can list them at once."""

DEFAULT_METHOD = "paper"
METHODS = {
    "paper": "HBoP as the paper has it",
    "crop": "the same regions, each cut out and encoded alone",
    "nucleus": "samples for the whole photo",
    "greedy": "the likeliest caption of the whole photo, n times",
    "pnp": "PnP-VQA's patches, drawn by GradCAM",
}
