"""The text decoder q(c | z; xi), after ClipCap: a latent becomes a prefix for a frozen language model with LoRA."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from polycaption.core import _processes
from polycaption.core._hub import pretrained, shared, tokenizer_of
from polycaption.core._words import with_articles_mended
from polycaption.core.mhcg._precision import quicken
from polycaption.core.mhcg._settings import Architecture
from polycaption.core.mhcg._text_tower import DISTILLED
from polycaption.core.mhcg._training import with_lora


def plain(caption: str) -> str:
    """A caption as agents write it: in lower case, on one line, with no full stop."""
    return " ".join(caption.lower().split()).rstrip(".。 ")


class LanguageModel:
    """Any causal model of transformers, with its tokenizer."""

    def __init__(self, folder: Path) -> None:
        model, tokenizer = pretrained(AutoModelForCausalLM, folder), tokenizer_of(folder)
        for module in list(model.modules()):
            if isinstance(getattr(module, "act", None), NewGELUActivation):
                module.act = nn.GELU("tanh")  # the same function in one pass
        self.body: Any = model.base_model
        quicken(self.body)
        self.read: torch.Tensor = model.get_input_embeddings().weight
        self.say: torch.Tensor = model.get_output_embeddings().weight
        end = model.config.eos_token_id
        self.end: int = end[0] if isinstance(end, list) else end
        self._tokenizer = tokenizer.backend_tokenizer

    def token_ids(self, caption: str) -> list[int]:
        return self._tokenizer.encode(" " + caption, add_special_tokens=False).ids

    def text_of(self, ids: list[int]) -> str:
        """A sample can stop between the bytes of a character."""
        return plain(self._tokenizer.decode(ids).replace("\ufffd", ""))


def language_model(name: str) -> LanguageModel:
    return shared(LanguageModel, name)


class TextDecoder(nn.Module):
    """It speaks with the tokens in `vocabulary`, the end token first. That makes the output layer a twentieth of
    GPT-2's; and since the layer is the language model's own, frozen, a new word is one more id and no new weight."""

    vocabulary: torch.Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self._model_name, self.longest = architecture.language_model, architecture.longest
        self._english = architecture.text_backbone == DISTILLED
        base, width = self.language.body, self.language.read.shape[1]
        layers = {name: layer for name, layer in base.named_modules() if isinstance(layer, nn.Linear | Conv1D)}
        transposed = any(isinstance(layer, Conv1D) for layer in layers.values())
        self.model = with_lora(
            base, list(layers), architecture.lora_rank, architecture.lora_alpha, transposed=transposed
        )
        self.mapper = nn.Sequential(
            nn.Linear(architecture.dim, architecture.mapper_width),
            nn.GELU(),
            nn.Linear(architecture.mapper_width, architecture.prefix * width),
            nn.Unflatten(1, (architecture.prefix, width)),
        )
        self.register_buffer("vocabulary", torch.tensor([self.language.end]))

    @property
    def language(self) -> LanguageModel:
        return language_model(self._model_name)

    def token_ids(self, caption: str) -> list[int]:
        return self.language.token_ids(caption)

    def text_of(self, ids: list[int]) -> str:
        text = self.language.text_of(ids)
        return with_articles_mended(text) if self._english else text

    def add_words(self, captions: Sequence[str]) -> None:
        self.add_tokens({token for caption in captions for token in self.token_ids(caption)})

    def add_tokens(self, tokens: set[int]) -> None:
        """Append the unknown ones, so that those already known keep their columns."""
        new = sorted(tokens - set(self.vocabulary.tolist()))
        self.vocabulary = torch.cat([self.vocabulary, self.vocabulary.new_tensor(new)])

    def forward(self, z: torch.Tensor, captions: Sequence[str]) -> tuple[torch.Tensor, torch.Tensor]:
        """Logits (tokens, vocabulary) for every token of the captions, end tokens too, and the right columns."""
        language = self.language
        rows = [torch.tensor([*self.token_ids(caption)[: self.longest], language.end]) for caption in captions]
        ids = pad_sequence(rows, batch_first=True, padding_value=-1).to(z.device)
        prefix = self.mapper(z)
        inputs = torch.cat([prefix, language.read[ids[:, :-1].clamp(min=0)]], 1)
        hidden = self.model(inputs_embeds=inputs, use_cache=False).last_hidden_state[:, prefix.shape[1] - 1 :]
        real = ids >= 0
        columns = (ids[real][:, None] == self.vocabulary).int().argmax(1)
        return hidden[real] @ language.say[self.vocabulary].T, columns

    def loss(self, z: torch.Tensor, captions: Sequence[str]) -> torch.Tensor:
        """Equation 4: the captions' negative log-likelihood, a token."""
        if _processes.count() == 1:
            return nn.functional.cross_entropy(*self(z, captions))
        # Weighted so that the processes' mean is the same. One with no share still needs gradients to send.
        own = list(_processes.share(len(captions)))
        tokens = sum(min(len(self.token_ids(caption)), self.longest) + 1 for caption in captions)
        logits, right = self(z[own or [0]], [captions[i] for i in own or [0]])
        return nn.functional.cross_entropy(logits, right, reduction="sum") * bool(own) * _processes.count() / tokens
