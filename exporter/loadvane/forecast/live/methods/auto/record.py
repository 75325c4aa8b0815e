"""How wrong some forecasts have lately been."""

from collections.abc import Sequence

from loadvane.common.arrays import Floats
from loadvane.forecast.live.block import Block, Shape
from loadvane.forecast.live.buffers import Delay
from loadvane.forecast.live.smoothing import KnownSmoother


class Record:
    def __init__(self, shape: Shape, forecasts: int, spans: Sequence[float]) -> None:
        self.pending = Delay(shape.reach, forecasts, shape.signals)
        self.squares = KnownSmoother(spans, forecasts, shape.signals, shape.targets)

    def add(self, block: Block, changes: Floats) -> tuple[Floats, Floats]:
        """Take forecasts of the change, as [forecast, signal, target, row].

        Return the errors of those that fell due, NaN where unknown, and their mean squares over each span.
        """
        due = self.pending.exchange(block.tick, changes + block.values.T[:, None])
        errors = block.outcomes.transpose(1, 2, 0) - due
        return errors, self.squares.run(errors * errors)
