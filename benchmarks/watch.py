"""What `lrx.watch` adds to each update, against a bare `LambdaLR.step()`."""

import math
from functools import partial

import torch
from timing import best_of, report

import lrexplorer as lrx

UPDATES = 5_000
PEAK, TOTAL_STEPS = 3e-4, 10**6
SCHEDULE = lrx.warmup_cosine(peak=PEAK, total_steps=TOTAL_STEPS)


class Idle(torch.optim.Optimizer):
    """Its step does nothing, so that the watch's share is not lost in the noise."""

    def step(self) -> None:
        pass


def cosine(step: int) -> float:
    return (1 + math.cos(math.pi * step / TOTAL_STEPS)) / 2


def scheduled(groups: int) -> tuple[Idle, torch.optim.lr_scheduler.LambdaLR]:
    optimizer = Idle([{"params": [torch.ones(1)]} for _ in range(groups)], {"lr": PEAK})
    return optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, cosine)


def train(optimizer: Idle, scheduler: torch.optim.lr_scheduler.LambdaLR) -> None:
    for _ in range(UPDATES):
        optimizer.step()
        scheduler.step()


def tick(scheduler: torch.optim.lr_scheduler.LambdaLR) -> None:
    for _ in range(UPDATES):
        scheduler.step()


def main() -> None:
    for groups in (1, 2, 30):
        watched, unwatched, alone = (scheduled(groups) for _ in range(3))
        lrx.watch(watched[0], SCHEDULE)
        alone[0].step()  # or torch warns of the order
        with_watch, without, bare = best_of(
            15, partial(train, *watched), partial(train, *unwatched), partial(tick, alone[1])
        )
        added = with_watch - without
        report(f"watch, groups: {groups} / LambdaLR.step()", added / bare, 3, f"{added / UPDATES * 1e6:.1f} µs")


if __name__ == "__main__":
    main()
