"""Drawing the next token, for the agents' decoders and for BLIP."""

import torch


def draw(
    logits: torch.Tensor, temperature: torch.Tensor, generator: torch.Generator, *, top_k: int = 0, top_p: float = 1.0
) -> torch.Tensor:
    """One index a row of `logits` (rows, vocabulary). A row whose `temperature` (rows,) is 0 takes its likeliest."""
    values, order = logits.float().topk(min(top_k or logits.shape[1], logits.shape[1]))
    probabilities = (values / temperature.to(values.device).clamp(min=1e-6)[:, None]).softmax(-1)
    before = probabilities.cumsum(-1) - probabilities
    cumulative = probabilities.masked_fill(before >= top_p, 0).cumsum(-1)
    u = torch.rand(len(logits), 1, generator=generator).to(values.device) * (temperature > 0).to(values.device)[:, None]
    return order.gather(1, (cumulative < u * cumulative[:, -1:]).sum(-1, keepdim=True))[:, 0]
