"""Semantic integrity (HBoP, appendix C.2.3): an instruction model's rating of a caption, without the photo."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

from polycaption.core._hub import pretrained, shared, tokenizer_of

_QUESTIONS = ("{}\nIs this sentence grammatical? yes or no", "Sentence: {}\nIs the sentence meaningful? yes or no")


class Judge:
    """Asks for yes or no and reads the odds, which a small model can give where it cannot keep to a scale."""

    def __init__(self, source: Path) -> None:
        name = source.as_posix()
        self._seq2seq: bool = AutoConfig.from_pretrained(name, trust_remote_code=False).is_encoder_decoder
        self._model = pretrained(AutoModelForSeq2SeqLM if self._seq2seq else AutoModelForCausalLM, name)
        self._tokenizer = tokenizer_of(name)
        self._yes, self._no = (self._first_tokens(word) for word in ("yes", "no"))
        if self._yes & self._no:
            raise ValueError("its tokenizer does not tell yes from no")

    def _first_tokens(self, word: str) -> set[int]:
        return {self._tokenizer.encode(form, add_special_tokens=False)[0] for form in (word, word.title())}

    def rate(self, captions: Sequence[str]) -> np.ndarray:
        """From 1 to 10: the mean of coherence and meaningfulness. Letter case and a full stop count for nothing."""
        plain = [re.sub(r"[\s.]+$", "", caption).capitalize() + "." for caption in captions]
        chances = self._chances_of_yes([self._ids(question.format(text)) for text in plain for question in _QUESTIONS])
        return 1 + 9 * chances.reshape(len(captions), -1).mean(1).numpy()

    def _ids(self, question: str) -> torch.Tensor:
        if not self._tokenizer.chat_template:
            return torch.tensor(self._tokenizer.encode(question))
        turn = [{"role": "user", "content": question}]
        return torch.tensor(self._tokenizer.apply_chat_template(turn, add_generation_prompt=True, return_dict=False))

    @torch.no_grad()
    def _chances_of_yes(self, questions: list[torch.Tensor]) -> torch.Tensor:
        ids = pad_sequence(questions, batch_first=True).to(self._model.device)
        lengths = torch.tensor([len(question) for question in questions], device=ids.device)
        mask = torch.arange(ids.shape[1], device=ids.device) < lengths[:, None]
        if self._seq2seq:
            start = torch.full_like(ids[:, :1], self._model.config.decoder_start_token_id)
            logits = self._model(ids, attention_mask=mask, decoder_input_ids=start).logits[:, 0]
        else:
            logits = self._model(ids, attention_mask=mask).logits[range(len(ids)), lengths - 1]
        return (logits[:, list(self._yes)].logsumexp(1) - logits[:, list(self._no)].logsumexp(1)).sigmoid().cpu()


def judge(name: str) -> Judge:
    """`name` is a folder or a name on the Hugging Face hub."""
    return shared(Judge, name, users_own=True)
