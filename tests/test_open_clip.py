"""The open_clip path on real weights: SigLIP's, renamed into open_clip's ViT-B-16-SigLIP."""

import json
import re
import shutil

import open_clip
import pytest
import torch
from safetensors.torch import load_file, save_file

from polycaption.core import sample_photos
from polycaption.core._backbone import backbone
from polycaption.core._hub import SIGLIP, model_folder

VISION = {
    "vision_model.": "visual.trunk.",
    "embeddings.patch_embedding": "patch_embed.proj",
    "embeddings.position_embedding.weight": "pos_embed",
    "encoder.layers": "blocks",
    "layer_norm": "norm",
    "self_attn.out_proj": "attn.proj",
    "self_attn.in_proj_": "attn.qkv.",
    "post_layernorm": "norm",
    "head.probe": "attn_pool.latent",
    "head.attention.out_proj": "attn_pool.proj",
    "head.layernorm": "attn_pool.norm",
    "head.": "attn_pool.",
}
TEXT = {
    "text_model.": "text.",
    "embeddings.token": "token",
    "embeddings.position_embedding.weight": "positional_embedding",
    "encoder.layers": "transformer.resblocks",
    "final_layer_norm": "ln_final",
    "layer_norm": "ln_",
    "self_attn": "attn",
    "fc1": "c_fc",
    "fc2": "c_proj",
    "head": "text_projection",
}


def renamed(weights):
    for query in [name for name in weights if ".q_proj." in name]:
        parts = [weights.pop(query.replace("q_proj", part)) for part in ("q_proj", "k_proj", "v_proj")]
        weights[query.replace("q_proj.", "in_proj_")] = torch.cat(parts)
    for kind in ("weight", "bias"):
        q, k, v = weights.pop(f"vision_model.head.attention.in_proj_{kind}").chunk(3)
        weights |= {f"vision_model.head.q.{kind}": q.clone(), f"vision_model.head.kv.{kind}": torch.cat([k, v])}
    result = {}
    for name, tensor in weights.items():
        for old, new in (VISION if name.startswith("vision") else TEXT).items():
            name = name.replace(old, new)
        result[name] = tensor[None] if name.endswith("pos_embed") else tensor[0] if "logit" in name else tensor
    return result


@pytest.mark.real
def test_it_gives_the_embeddings_that_transformers_gives(tmp_path):
    source = model_folder(SIGLIP)
    for file in source.iterdir():
        if re.search("token|spiece", file.name):
            shutil.copy(file, tmp_path)
    preprocess = {"mean": [0.5] * 3, "std": [0.5] * 3, "interpolation": "bicubic", "resize_mode": "squash"}
    config = {"model_cfg": open_clip.get_model_config("ViT-B-16-SigLIP"), "preprocess_cfg": preprocess}
    (tmp_path / "open_clip_config.json").write_text(json.dumps(config))
    save_file(renamed(load_file(source / "model.safetensors")), weights := tmp_path / "open_clip_model.safetensors")

    photos, texts = [sample_photos()["cat"]], ["a cat", "a red motorcycle"]
    ours, theirs = (
        torch.cat([model.embed_photos(photos), model.embed_texts(texts)])
        for model in (backbone(f"open_clip:local-dir:{tmp_path}"), backbone(SIGLIP))
    )
    weights.unlink()
    assert (ours * theirs).sum(1).tolist() == pytest.approx([1, 1, 1], abs=1e-3)
