"""Drawing the next token, for the agents' decoders and for BLIP."""

import torch


def draw(
    logits: torch.Tensor, temperature: torch.Tensor, u: torch.Tensor, *, top_k: int = 0, top_p: float = 1.0
) -> torch.Tensor:
    """One index a row of `logits` (rows, vocabulary), by that row's uniform draw `u` and `temperature` (rows,).

    A row whose temperature is 0 takes its likeliest.
    """
    temperature, u = temperature.to(logits.device)[:, None], u.to(logits.device)[:, None]
    values, order = logits.float().topk(min(top_k or logits.shape[1], logits.shape[1]))
    probabilities = (values / temperature.clamp(min=1e-6)).softmax(-1)
    before = probabilities.cumsum(-1) - probabilities
    cumulative = probabilities.masked_fill(before >= top_p, 0).cumsum(-1)
    passed = cumulative < u * (temperature > 0) * cumulative[:, -1:]
    return order.gather(1, passed.sum(-1, keepdim=True))[:, 0]
