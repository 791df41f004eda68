"""Small random models of the real architectures, in the folders that POLYCAPTION_MODELS points at."""

import json

import torch
import transformers as tf
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

WORDS = "this is a picture of close up the red blue green yellow square circle cat dog on and with t shirt s - ' ."


def _word_pieces():
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS.split(), "ara", "##s", "yes", "no"]
    tokenizer = Tokenizer(models.WordPiece({word: i for i, word in enumerate(vocabulary)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    return tf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]", sep_token="[SEP]")


def _byte_pairs():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=400, special_tokens=["<end>"], initial_alphabet=pre_tokenizers.ByteLevel.alphabet()
    )
    tokenizer.train_from_iterator([" " + WORDS], trainer)
    return tf.PreTrainedTokenizerFast(tokenizer_object=tokenizer)


def _redrawn(model, spread):
    """The stock initialisation is so small that such a model ignores its input, and any test of it passes."""
    for name, parameter in model.named_parameters():
        if "norm" not in name.lower() and "ln_" not in name:
            parameter.data.normal_(0, spread)
    return model


@torch.random.fork_rng(devices=[])
def make(folder):
    torch.manual_seed(0)
    pieces, pairs = _word_pieces(), _byte_pairs()
    small = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    words = len(pieces)

    siglip = tf.SiglipConfig(
        text_config={**small, "vocab_size": words, "max_position_embeddings": 16, "projection_size": 32},
        vision_config={**small, "image_size": 32, "patch_size": 8},
    )
    gpt2 = tf.GPT2Config(vocab_size=len(pairs), n_embd=32, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0)
    blip = tf.BlipConfig(
        text_config={**small, "vocab_size": words + 1, "bos_token_id": words, "sep_token_id": 3, "pad_token_id": 0},
        vision_config={**small, "image_size": 64, "patch_size": 8},
    )
    sam = tf.SamConfig(
        vision_config={
            **small,
            "mlp_dim": 128,
            "output_channels": 32,
            "num_pos_feats": 16,
            "image_size": 128,
            "window_size": 3,
            "global_attn_indexes": [1],
        },
        prompt_encoder_config={"hidden_size": 32, "image_size": 128},
        mask_decoder_config={"hidden_size": 32, "mlp_dim": 64, "num_attention_heads": 2, "iou_head_hidden_dim": 32},
    )
    owl = tf.OwlViTConfig(
        text_config={**small, "vocab_size": words, "bos_token_id": 2, "eos_token_id": 3},
        vision_config={**small, "image_size": 64, "patch_size": 8},
        projection_dim=32,
    )
    framed = _word_pieces()
    framed.backend_tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    chat, chatty = tf.GPT2Config(vocab_size=words, n_embd=32, n_layer=1, n_head=2), _word_pieces()
    chatty.chat_template = "{{ messages[0].content }} [SEP]"
    segmenter = _redrawn(tf.SamModel(sam), 0.2)
    segmenter.mask_decoder.iou_prediction_head.proj_out.bias.data += 5  # confident, so that some masks are kept
    segmenter.mask_decoder.upscale_conv2.weight.data *= 100

    for name, model, tokenizer in [
        ("siglip-base-patch16-224", _redrawn(tf.SiglipModel(siglip), 0.2), pieces),
        ("distilgpt2", _redrawn(tf.GPT2Model(gpt2), 0.2), pairs),
        ("blip-image-captioning-large", _redrawn(tf.BlipForConditionalGeneration(blip), 0.2), pieces),
        ("all-MiniLM-L6-v2", tf.BertModel(tf.BertConfig(vocab_size=words, **small)), pieces),
        ("sam-vit-base", segmenter, None),
        ("judge", _redrawn(tf.GPT2LMHeadModel(chat), 0.2), chatty),
        ("owlvit-base-patch32", _redrawn(tf.OwlViTForObjectDetection(owl), 0.2), framed),
    ]:
        model.save_pretrained(folder / name)
        if tokenizer is not None:
            tokenizer.save_pretrained(folder / name)


@torch.random.fork_rng(devices=[])
def make_open_clip(folder):
    """Returns its name as a backbone."""
    import open_clip

    torch.manual_seed(0)
    config = {
        "embed_dim": 24,
        "vision_cfg": {"image_size": 32, "patch_size": 8, "layers": 1, "width": 32, "head_width": 16},
        "text_cfg": {"context_length": 24, "vocab_size": 49408, "layers": 1, "width": 16, "heads": 2},
    }
    folder.mkdir()
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    save_file(_redrawn(open_clip.CLIP(**config), 0.2).state_dict(), folder / "open_clip_model.safetensors")
    return f"open_clip:local-dir:{folder}"
