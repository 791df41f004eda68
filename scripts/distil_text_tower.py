"""Make the weights in checkpoints/siglip-text-mini-1: python scripts/distil_text_tower.py CAPTIONS.json OUT"""

import sys
from pathlib import Path

import torch

from polycaption.core._caption_files import read_captions
from polycaption.core._hub import MINILM, SIGLIP, model_folder
from polycaption.core._siglip import siglip
from polycaption.core.mhcg._text_tower import distil

CHECKED = 120


def main(captions: Path, out: Path) -> None:
    texts = [its[0].lower().rstrip(". ") for its in read_captions(captions).values()]
    unseen = texts[:CHECKED]
    tower = distil(texts[CHECKED:], model_folder(MINILM), out, epochs=8, seed=0)
    cosine = torch.cosine_similarity(tower.embed_texts(unseen), siglip(SIGLIP).embed_texts(unseen)).mean()
    print(f"trained on {len(texts) - CHECKED} captions; mean cosine with SigLIP on {CHECKED} others: {cosine:.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
