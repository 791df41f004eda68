"""The text decoder q(c | z; xi), after ClipCap: a latent becomes a prefix for a frozen GPT-2 with LoRA."""

from collections.abc import Sequence
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from transformers import GPT2Model

from polycaption.core._hub import pretrained, shared
from polycaption.core._sampling import draw
from polycaption.core.mhcg._settings import Architecture
from polycaption.core.mhcg._training import with_lora

LONGEST = 30
"""The most tokens in a caption."""


def plain(caption: str) -> str:
    """A caption as agents write it: in lower case, on one line, with no full stop."""
    return " ".join(caption.lower().split()).rstrip(". ")


def _load(folder: Path) -> tuple[GPT2Model, Tokenizer]:
    return pretrained(GPT2Model, folder), Tokenizer.from_file(str(folder / "tokenizer.json"))


class TextDecoder(nn.Module):
    """It speaks with the tokens in `vocabulary`, the end token first. That makes the output layer a twentieth of
    GPT-2's; and since the layer is GPT-2's frozen embeddings, a new word is one more id and no new weight."""

    vocabulary: torch.Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self._model_name = architecture.language_model
        base, _ = shared(_load, self._model_name)
        layers = ["c_attn", "c_proj", "c_fc"]
        self.model = with_lora(base, layers, architecture.lora_rank, architecture.lora_alpha, transposed=True)
        self.mapper = nn.Sequential(
            nn.Linear(architecture.dim, architecture.mapper_width),
            nn.GELU(),
            nn.Linear(architecture.mapper_width, architecture.prefix * base.config.hidden_size),
            nn.Unflatten(1, (architecture.prefix, base.config.hidden_size)),
        )
        self.register_buffer("vocabulary", torch.tensor([base.config.eos_token_id]))

    @property
    def _tokenizer(self) -> Tokenizer:
        return shared(_load, self._model_name)[1]

    @property
    def _embeddings(self) -> torch.Tensor:
        return self.model.get_parameter("wte.weight")

    def token_ids(self, caption: str) -> list[int]:
        return self._tokenizer.encode(" " + caption, add_special_tokens=False).ids

    def add_words(self, captions: Sequence[str]) -> None:
        """Append the captions' unknown tokens, so that those already known keep their columns."""
        new = {token for caption in captions for token in self.token_ids(caption)} - set(self.vocabulary.tolist())
        self.vocabulary = torch.cat([self.vocabulary, self.vocabulary.new_tensor(sorted(new))])

    def forward(self, z: torch.Tensor, captions: Sequence[str]) -> tuple[torch.Tensor, torch.Tensor]:
        """Logits (tokens, vocabulary) for every token of the captions, end tokens too, and the right columns."""
        end = int(self.vocabulary[0])
        rows = [torch.tensor([*self.token_ids(caption)[:LONGEST], end]) for caption in captions]
        ids = pad_sequence(rows, batch_first=True, padding_value=-1).to(z.device)
        prefix = self.mapper(z)
        inputs = torch.cat([prefix, self._embeddings[ids[:, :-1].clamp(min=0)]], 1)
        hidden = self.model(inputs_embeds=inputs, use_cache=False).last_hidden_state[:, prefix.shape[1] - 1 :]
        real = ids >= 0
        columns = (ids[real][:, None] == self.vocabulary).int().argmax(1)
        return hidden[real] @ self._embeddings[self.vocabulary].T, columns

    def loss(self, z: torch.Tensor, captions: Sequence[str]) -> torch.Tensor:
        """Equation 4: the captions' negative log-likelihood, a token."""
        return nn.functional.cross_entropy(*self(z, captions))

    @torch.no_grad()
    def sample(
        self, z: torch.Tensor, temperature: torch.Tensor, u: torch.Tensor, *, top_p: float, penalty: float
    ) -> list[str]:
        """A caption for each row of `z` (rows, dim), at that row's `temperature`, by its draws `u` (rows, LONGEST)."""
        words = self._embeddings[self.vocabulary]
        written: list[list[int]] = [[] for _ in z]
        active, inputs, cache = torch.arange(len(z)), self.mapper(z), None
        used = torch.zeros(len(z), len(words), dtype=torch.bool, device=z.device)
        for step in range(LONGEST):
            output = self.model(inputs_embeds=inputs, cache=cache, use_cache=True)
            # The penalty scales log-probabilities. GPT-2's raw logits lie far below zero, where it would be a ban.
            scores = (output.last_hidden_state[:, -1] @ words.T).log_softmax(-1)
            scores = torch.where(used, scores * penalty, scores)
            if step == 0:
                scores[:, 0] = -torch.inf  # no empty captions
            columns = draw(scores, temperature[active], u[active, step], top_p=top_p)
            going = columns.nonzero()[:, 0]
            if not len(going):
                break
            cache = output.cache
            if len(going) < len(active):
                cache.batch_select_indices(going)
            active, columns = active[going.cpu()], columns[going]
            used, inputs = used[going].scatter(1, columns[:, None], True), words[columns][:, None]
            for row, token in zip(active.tolist(), self.vocabulary[columns].tolist(), strict=True):
                written[row].append(token)
        return [plain(self._tokenizer.decode(ids)) for ids in written]
