"""A game's events as HTML."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from polycaption.core import Judgement, RoundSummary, Start, sample_photos
from polycaption.core._photos import read_photo
from polycaption.viz._curves import acceptance_curve, likelihood_curve
from polycaption.viz._html import picture, placeholder, text

_MOST_THUMBNAILS = 200  # the table is sent again at every step
_SAMPLE_NAMES = {str(path): name for name, path in sample_photos().items()}


@lru_cache(maxsize=2 * _MOST_THUMBNAILS)
def _photo(image: str, side: int) -> str:
    return picture(read_photo(image), _name(image), side)


def _name(image: str) -> str:
    return _SAMPLE_NAMES.get(image, Path(image).name)


def _agent(start: Start, name: str) -> str:
    return f'<b class="agent agent-{list(start.captions).index(name)}">{text(name)}</b>'


def _number(value: float, form: str = ".1f") -> str:
    return format(value, form).replace("-", "−")


def _probability(p: float) -> str:
    return f"{p:.0f}" if p in (0, 1) else _number(p, ".3f" if p >= 0.001 else ".1e")


def _stage(image: str, body: str) -> str:
    figure = f"<figure>{_photo(image, 640)}<figcaption>{text(_name(image))}</figcaption></figure>"
    return f'<div class="stage">{figure}<div class="story">{body}</div></div>'


def opening(start: Start) -> str:
    said = "".join(
        f'<div class="card"><small>{_agent(start, name)} would say</small><q>{text(captions[0])}</q></div>'
        for name, captions in start.captions.items()
    )
    return _stage(
        start.images[0],
        f"""<h3>Ready to play on {len(start.images)} photo{"s" * (len(start.images) > 1)}</h3>
        <p>The agents were trained on different kinds of things, and each holds its own caption of every photo.</p>
        <div class="pair">{said}</div>
        <p><b>Step</b> lets one propose a caption and the other judge it. <b>Play round</b> goes through every photo
        both ways, then lets both learn from the captions that they hold.</p>""",
    )


def judgement(start: Start, event: Judgement, number: int) -> str:
    """The `number`th judgement of its round."""
    speaker, listener = _agent(start, event.speaker), _agent(start, event.listener)
    difference = event.log_p_proposal - event.log_p_current
    verdict, sign, words = ("accepted", "&lt;", "✓ Accepted") if event.accepted else ("rejected", "≥", "✗ Rejected")
    return _stage(
        event.image,
        f"""<h3>Round {event.round}, judgement {number}: {speaker} speaks, {listener} listens</h3>
        <div class="pair">
          <div class="card"><small>{speaker} proposes</small><q class="proposal">{text(event.proposal)}</q>
            <small>log-likelihood <b class="log-p">{_number(event.log_p_proposal)}</b></small></div>
          <div class="card"><small>{listener}’s current caption</small><q class="current">{text(event.current)}</q>
            <small>log-likelihood <b class="log-p">{_number(event.log_p_current)}</b></small></div>
        </div>
        <p>A log-likelihood says how well a caption explains what {listener} sees. These differ by
          <b>{_number(difference, "+.1f")}</b>, so the ratio is
          r = min(1, e<sup>{_number(difference)}</sup>) = <b class="ratio">{_probability(event.r)}</b>.</p>
        <div class="draw" role="img" aria-label="the draw against the ratio">
          <span>0</span><div><i style="width:{event.r:.1%}"></i><u style="left:{event.u:.1%}">u</u></div><span>1</span>
        </div>
        <div class="card verdict {verdict}">
          <span><b>{words}</b>: the draw u = {event.u:.3f} {sign} r = {_probability(event.r)}</span>
          <small>{listener} now holds</small><q class="held">{text(event.held)}</q>
        </div>""",
    )


def status(start: Start, rounds: Sequence[RoundSummary]) -> str:
    if not rounds:
        return '<p class="status">No round finished yet.</p>'
    shares = " and ".join(
        f"{_agent(start, name)} accepted {share:.0%}" for name, share in rounds[-1].acceptance.items()
    )
    return f'<p class="status">Round {rounds[-1].round} finished: {shares}. Both have learned.</p>'


def curves(start: Start, rounds: Sequence[RoundSummary]) -> str:
    empty = placeholder("Finish a round to start this curve.")
    return f"""<div class="pair curves">
      <div class="card"><b>Acceptance</b><small>The share of proposals that each listener accepted</small>
        {acceptance_curve(rounds) if rounds else empty}</div>
      <div class="card"><b>Joint log-likelihood</b><small>How well each agent’s captions explain what both see</small>
        {likelihood_curve(start, rounds) if rounds else empty}</div></div>"""


def table(start: Start, judgements: Sequence[Judgement]) -> str:
    accepted = defaultdict(list)
    for event in judgements:
        if event.accepted and event.proposal != event.current:
            accepted[event.image, event.listener].append((f"round {event.round}", event.proposal))

    def chain(image: str, name: str, first: str) -> str:
        items = (
            f"<li><small>{when}</small><span>{text(said)}</span></li>"
            for when, said in [("its own", first), *accepted[image, name]]
        )
        return f"<td><ol>{''.join(items)}</ol></td>"

    rows = []
    for i, image in enumerate(start.images):
        thumbnail = _photo(image, 96) if len(start.images) <= _MOST_THUMBNAILS else ""
        cells = "".join(chain(image, name, captions[i]) for name, captions in start.captions.items())
        rows.append(f'<tr><th scope="row">{thumbnail}<small>{text(_name(image))}</small></th>{cells}</tr>')
    heads = "".join(f"<th>{_agent(start, name)}</th>" for name in start.captions)
    return f"""<div class="card"><b>Accepted captions</b>
      <small>Each agent’s own first caption, then those that it accepted. It holds the last, in bold.</small>
      <div class="chains" tabindex="0"><table><thead><tr><th>Photo</th>{heads}</tr></thead>
      <tbody>{"".join(rows)}</tbody></table></div></div>"""
