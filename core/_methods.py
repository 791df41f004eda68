"""The captioning methods' names. This imports nothing, so that `--help` can list them at once."""

DEFAULT_METHOD = "paper"
METHODS = {"paper": "HBoP as the paper has it"}
