"""The OpenMP analysis that a summary holds for Intel's runtime."""

from popassess.core.quantity import Quantity
from popassess.profiles.vtune.builder import ProfileBuilder
from popassess.profiles.vtune.node import Node

_UNEXPLAINED = 0.1  # of the runtime


def fill(builder: ProfileBuilder, nodes: list[Node]) -> None:
    if builder.threads == 1:
        return
    summary = nodes[0].summary
    serial = summary.number("serial time (outside parallel regions)") if summary else None
    if summary is None or serial is None or builder.ranks > 1 or serial > (builder.runtime_s or 0.0):
        builder.withhold(
            "samples do not tell serial code from imbalance: collect threading or hpc-performance on one"
            " rank with Intel's OpenMP runtime, or use Score-P",
            Quantity.SERIAL_IDLE_MEAN,
        )
        if Quantity.USEFUL_MAX not in builder.gaps:
            builder.warn("serial_as_imbalance", "the threads' load balance includes the loss to serial code.")
        return
    builder.stated[Quantity.SERIAL_IDLE_MEAN] = serial * (1 - 1 / builder.threads)
    ideal, useful = summary.number("estimated ideal time"), builder.stated.get(Quantity.USEFUL_MEAN)
    if ideal and useful and builder.runtime_s:
        expected = ideal + serial / builder.threads
        if expected - useful > _UNEXPLAINED * builder.runtime_s:
            builder.warn(
                "oversubscribed",
                f"the OpenMP analysis implies {expected:.3g} s of work for each thread, but each had the CPU"
                f" for {useful:.3g} s. The threads probably shared cores.",
            )
