"""Semantic integrity (HBoP, appendix C.2.3): an instruction model's rating of a caption, without the photo."""

import re
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from polycaption.core._hub import pretrained, shared

_QUESTIONS = (
    'Photo caption: "{}"\nIs this caption coherent, grammatical English? Answer yes or no.',
    'Photo caption: "{}"\nDoes this caption make sense? Answer yes or no.',
)


class Judge:
    """Asks for yes or no and reads the odds, since small models answer a scale of 1 to 10 with one fixed number."""

    def __init__(self, source: Path) -> None:
        name = source.as_posix()
        self._seq2seq: bool = AutoConfig.from_pretrained(name).is_encoder_decoder
        self._model = pretrained(AutoModelForSeq2SeqLM if self._seq2seq else AutoModelForCausalLM, name)
        self._tokenizer = AutoTokenizer.from_pretrained(name)
        self._yes, self._no = (self._first_tokens(word) for word in ("yes", "no"))
        if self._yes & self._no:
            raise ValueError("its tokenizer does not tell yes from no")

    def _first_tokens(self, word: str) -> set[int]:
        return {self._tokenizer.encode(form, add_special_tokens=False)[0] for form in (word, word.title())}

    def rate(self, caption: str) -> float:
        """From 1 to 10: the mean of coherence and meaningfulness. Letter case and a full stop count for nothing."""
        plain = re.sub(r"[\s.]+$", "", caption).capitalize() + "."
        return 1 + 9 * sum(self._chance_of_yes(question.format(plain)) for question in _QUESTIONS) / len(_QUESTIONS)

    @torch.no_grad()
    def _chance_of_yes(self, question: str) -> float:
        if self._tokenizer.chat_template:
            turn = [{"role": "user", "content": question}]
            ids = self._tokenizer.apply_chat_template(turn, add_generation_prompt=True, return_dict=False)
        else:
            ids = self._tokenizer.encode(question)
        inputs = {"input_ids": [ids]}
        if self._seq2seq:
            inputs["decoder_input_ids"] = [[self._model.config.decoder_start_token_id]]
        tensors = {name: torch.tensor(value, device=self._model.device) for name, value in inputs.items()}
        logits = self._model(**tensors).logits[0, -1]
        return (logits[list(self._yes)].logsumexp(0) - logits[list(self._no)].logsumexp(0)).sigmoid().item()


def judge(name: str) -> Judge:
    """`name` is a folder or a name on the Hugging Face hub."""
    return shared(Judge, name, users_own=True)
