"""Equation 3, and lines 14 to 20 of Algorithm 1."""

import math

from polycaption.core.mhcg._settings import Rule


def judge(
    log_p_proposal: float, log_p_current: float, u: float, temperature: float = 1.0, rule: Rule = "mh"
) -> tuple[float, bool]:
    """The acceptance probability r, and the verdict for a uniform draw `u` from [0, 1).

    The paper's rule is "mh" at temperature 1. "always" is its fine-tuning baseline, r = 1. NaN rejects.
    """
    if rule == "mh":
        log_ratio = (log_p_proposal - log_p_current) / temperature
        r = 0.0 if math.isnan(log_ratio) else math.exp(min(log_ratio, 0.0))
    else:
        r = float(rule == "always")
    return r, u < r
