"""SAM from the hub's weights, in the `segment-anything` package's model, run on a smaller input than its own."""

import re
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file
from segment_anything import modeling
from segment_anything.modeling.image_encoder import Block, get_rel_pos, window_partition, window_unpartition
from torch import nn
from torch.nn.functional import interpolate, scaled_dot_product_attention
from transformers import SamConfig

from polycaption.core._device import device
from polycaption.core._hub import frozen

_RENAMES = [
    (r"^vision_encoder\.layers", "image_encoder.blocks"),
    (r"^vision_encoder", "image_encoder"),
    (r"patch_embed\.projection", "patch_embed.proj"),
    (r"neck\.conv1", "neck.0"),
    (r"neck\.layer_norm1", "neck.1"),
    (r"neck\.conv2", "neck.2"),
    (r"neck\.layer_norm2", "neck.3"),
    (r"mask_embed\.conv1", "mask_downscaling.0"),
    (r"mask_embed\.layer_norm1", "mask_downscaling.1"),
    (r"mask_embed\.conv2", "mask_downscaling.3"),
    (r"mask_embed\.layer_norm2", "mask_downscaling.4"),
    (r"mask_embed\.conv3", "mask_downscaling.6"),
    (r"upscale_conv1", "output_upscaling.0"),
    (r"upscale_layer_norm", "output_upscaling.1"),
    (r"upscale_conv2", "output_upscaling.3"),
    (r"layer_norm(\d|_final_attn)", r"norm\1"),
    (r"\.point_embed\.", ".point_embeddings."),
    (r"^.*\.positional_embedding$", "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix"),
    (r"(iou_prediction_head|mlps\.\d)\.layers\.0", r"\1.layers.1"),
    (r"\.proj_in", ".layers.0"),
    (r"\.proj_out", ".layers.2"),
]


def load_sam(folder: Path) -> modeling.Sam:
    config = SamConfig.from_pretrained(folder)
    vision, decoder = config.to_dict()["vision_config"], config.to_dict()["mask_decoder_config"]
    side, width = vision["image_size"], vision["output_channels"]
    sam = modeling.Sam(
        modeling.ImageEncoderViT(
            img_size=side,
            patch_size=vision["patch_size"],
            embed_dim=vision["hidden_size"],
            depth=vision["num_hidden_layers"],
            num_heads=vision["num_attention_heads"],
            out_chans=width,
            norm_layer=partial(nn.LayerNorm, eps=1e-6),
            use_rel_pos=True,
            window_size=vision["window_size"],
            global_attn_indexes=vision["global_attn_indexes"],
        ),
        modeling.PromptEncoder(width, (side // vision["patch_size"],) * 2, (side, side), mask_in_chans=16),
        modeling.MaskDecoder(
            transformer_dim=width,
            transformer=modeling.TwoWayTransformer(
                decoder["num_hidden_layers"], width, decoder["num_attention_heads"], decoder["mlp_dim"]
            ),
            iou_head_hidden_dim=decoder["iou_head_hidden_dim"],
        ),
    )
    weights = {}
    for name, tensor in load_file(folder / "model.safetensors").items():
        for pattern, replacement in _RENAMES:
            name = re.sub(pattern, replacement, name)
        weights[name] = tensor
    sam.load_state_dict(weights, strict=True, assign=True)
    # SAM has given wrong masks on Apple's MPS.
    return frozen(sam, torch.device("cpu") if device().type == "mps" else None)


def encode(sam: modeling.Sam, pixels: torch.Tensor) -> torch.Tensor:
    """The image encoder on normalised `pixels` (1, 3, height, width). Returns (1, channels, rows, columns).

    SAM pads a photo to a square. Here the photo keeps its place in that square, and the padding is not computed.
    """
    encoder = sam.image_encoder
    x = encoder.patch_embed(pixels)
    rows, columns = x.shape[1:3]
    positions = interpolate(encoder.pos_embed.permute(0, 3, 1, 2), max(rows, columns), mode="bicubic")
    x = x + positions.permute(0, 2, 3, 1)[:, :rows, :columns]
    for block in encoder.blocks:
        x = x + _attend(block, block.norm1(x))
        x = x + block.mlp(block.norm2(x))
    return encoder.neck(x.permute(0, 3, 1, 2))


def _attend(block: Block, x: torch.Tensor) -> torch.Tensor:
    """The block's own attention, fused, and with no projections spent on the windows' padding."""
    attention, window = block.attn, block.window_size
    qkv = attention.qkv(x)
    if window:  # the padding is zeros, whose projection is the bias
        qkv, padded = window_partition(qkv - attention.qkv.bias, window)
        qkv = qkv + attention.qkv.bias
    count, height, width = qkv.shape[:3]
    q, k, v = qkv.reshape(count, height * width, 3, attention.num_heads, -1).permute(2, 0, 3, 1, 4)
    grid, side = q.unflatten(2, (height, width)), max(height, width)
    rows = torch.einsum("bnhwc,hkc->bnhwk", grid, get_rel_pos(side, side, attention.rel_pos_h)[:height, :height])
    columns = torch.einsum("bnhwc,wkc->bnhwk", grid, get_rel_pos(side, side, attention.rel_pos_w)[:width, :width])
    # A sum lies in memory as its terms do. In einsum's order it would have to be copied.
    relative = (rows.contiguous()[..., :, None] + columns.contiguous()[..., None, :]).flatten(4).flatten(2, 3)
    out = scaled_dot_product_attention(q, k, v, relative).transpose(1, 2).reshape(count, height, width, -1)
    return attention.proj(window_unpartition(out, window, padded, x.shape[1:3]) if window else out)


def decode(sam: modeling.Sam, features: torch.Tensor, points: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Three masks for each of `points` (count, 2), given as x and y from 0 to 1 along the input's longer side.

    Returns their logits (count, 3, 4 rows, 4 columns) and predicted IoUs (count, 3).
    """
    prompts = sam.prompt_encoder
    pixels = (points * prompts.input_image_size[0])[:, None].to(features.device)
    sparse, dense = prompts((pixels, pixels.new_ones(len(points), 1)), None, None)
    rows, columns = features.shape[2:]
    positions = prompts.pe_layer((max(rows, columns),) * 2)[None, :, :rows, :columns]
    return sam.mask_decoder(features, positions, sparse, dense[:, :, :1, :1], multimask_output=True)
