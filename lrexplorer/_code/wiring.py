"""Training loops around the torch target's file. Each steps the scheduler once per optimizer update."""

import re
import textwrap
from typing import Any, NamedTuple

from .._errors import unknown
from .._formula.numbers import written
from .._model.plan import DRIVEN, Plan
from .._model.run import clock_of
from .curves import base_arguments
from .wrapping import WIDTH


class _Wiring(NamedTuple):
    """A line of `template` that ends in `#? a !b` is kept only for a run that is `a` and not `b`."""

    label: str
    imports: list[str]
    step: str  # where user code finds the number of the update
    template: str


_CHECK_EPOCH = '''
def check_epoch(loader):
    """Refuse a loader whose epoch is not the one that the schedule was planned for."""
    updates = len(loader)  #? !accumulates
    updates = len(loader) // ACCUMULATION  #? drops
    updates = (len(loader) + ACCUMULATION - 1) // ACCUMULATION  #? accumulates !drops
    if updates != UPDATES_PER_EPOCH:
        raise ValueError(f"An epoch has {updates} updates, not {UPDATES_PER_EPOCH}.")

'''

_LOOP = '''
def train(model, optimizer, loader, compute_loss):
    """The scheduler steps with the optimizer, not with each batch or epoch.

USAGE
    """
    check_epoch(loader)  #? epochs
    scheduler = make_scheduler(optimizer)
    batches = 0  #? accumulates !epochs
    while True:
        for batch in loader:  #? !accumulates
            compute_loss(model, batch).backward()  #? !accumulates
        for batch in loader:  #? accumulates !epochs
            batches += 1  #? accumulates !epochs
        for batches, batch in enumerate(loader, 1):  #? accumulates epochs
            if batches > UPDATES_PER_EPOCH * ACCUMULATION:  #? drops
                break  # too few are left for a whole update  #? drops
            (compute_loss(model, batch) / ACCUMULATION).backward()  #? accumulates
            if batches % ACCUMULATION:  #? accumulates !keeps
            if batches % ACCUMULATION and batches < len(loader):  #? keeps
                continue  #? accumulates
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
            if scheduler.last_epoch >= RUN_UPDATES:
                return
'''

_ACCELERATE = '''
def train(model, optimizer, loader, compute_loss):
    """The scheduler stays out of prepare(), which would step it once per process.

USAGE
    """
    accelerator = Accelerator()  #? !accumulates
    accelerator = Accelerator(gradient_accumulation_steps=ACCUMULATION)  #? accumulates
    scheduler = make_scheduler(optimizer)
    accelerator.register_for_checkpointing(scheduler)
    model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
    check_epoch(loader)  #? epochs
    while True:
        for batch in loader:  #? !drops
        for batches, batch in enumerate(loader, 1):  #? drops
            if batches > UPDATES_PER_EPOCH * ACCUMULATION:  #? drops
                continue  # too few are left for a whole update  #? drops
            with accelerator.accumulate(model):
                accelerator.backward(compute_loss(model, batch))
                optimizer.step()
                optimizer.zero_grad()
            if accelerator.sync_gradients:
                scheduler.step()
            if scheduler.last_epoch >= RUN_UPDATES:
                return
'''

_LIGHTNING = '''
class Task(LightningModule):
    def __init__(self, model, optimizer, compute_loss):
        super().__init__()
        self.model, self.optimizer, self.compute_loss = model, optimizer, compute_loss

    def on_train_start(self):  #? epochs
        check_epoch(self.trainer.train_dataloader)  #? epochs
  #? epochs
    def training_step(self, batch):
        return self.compute_loss(self.model, batch)

    def configure_optimizers(self):
        # "interval" counts only inside this dict. Without it, a step is an epoch.
        scheduler = {"scheduler": make_scheduler(self.optimizer), "interval": "step"}
        return {"optimizer": self.optimizer, "lr_scheduler": scheduler}


def train(model, optimizer, loader, compute_loss, **options):
    """`options` go to the Trainer.

USAGE
    """
    trainer = Trainer(
        max_steps=RUN_UPDATES,
        accumulate_grad_batches=ACCUMULATION,  #? accumulates
        limit_train_batches=UPDATES_PER_EPOCH * ACCUMULATION,  # whole updates only  #? drops
        **options,
    )
    trainer.fit(Task(model, optimizer, compute_loss), loader)
'''

_TRAINER = '''
def make_trainer(model, optimizer, dataset, **options):
    """`options` go to TrainingArguments, whose own rate and scheduler are not used.

USAGE
    """
    args = TrainingArguments(
        max_steps=RUN_UPDATES,
        per_device_train_batch_size=DEVICE_BATCH_SIZE,  #? batch
        gradient_accumulation_steps=ACCUMULATION,  #? accumulates
        dataloader_drop_last=True,  #? drop_last
        **options,
    )
    optimizers = optimizer, make_scheduler(optimizer)
    return Trainer(model, args, train_dataset=dataset, optimizers=optimizers)  #? !epochs
    trainer = Trainer(model, args, train_dataset=dataset, optimizers=optimizers)  #? epochs
    check_epoch(trainer.get_train_dataloader())  #? epochs
    # The Trainer cannot drop an incomplete update, so leave its samples out.  #? drops
    kept = UPDATES_PER_EPOCH * trainer.get_total_train_batch_size(args)  #? drops
    trainer.train_dataset = torch.utils.data.Subset(dataset, range(kept))  #? drops
    return trainer  #? epochs
'''

_WIRINGS = {
    "loop": _Wiring("Plain loop", [], "scheduler.last_epoch", _LOOP),
    "accelerate": _Wiring("Accelerate", ["from accelerate import Accelerator"], "scheduler.last_epoch", _ACCELERATE),
    "lightning": _Wiring(
        "Lightning", ["from lightning import LightningModule, Trainer"], "self.global_step", _LIGHTNING
    ),
    "trainer": _Wiring(
        "Hugging Face Trainer",
        ["from transformers import Trainer, TrainingArguments"],
        "trainer.state.global_step",
        _TRAINER,
    ),
}
WIRINGS = {key: wiring.label for key, wiring in _WIRINGS.items()}


def with_wiring(code: str, plan: Plan, key: str) -> str:
    """`code`, the torch file of `plan`, with a function that trains the plan's run in one of `WIRINGS`."""
    if not isinstance(key, str) or key not in _WIRINGS:
        raise unknown("wiring", key, _WIRINGS)
    wiring = _WIRINGS[key]
    snippet = _snippet(wiring, plan)
    for name in re.findall(r"^(?:def )?(\w+)(?:\(| =)", snippet, re.MULTILINE):
        fresh = name
        while re.search(rf"^(def )?{fresh}\b", code, re.MULTILINE):  # a user's curve may have any name
            fresh += "_"
        snippet = re.sub(rf"\b{name}\b", fresh, snippet)

    def merged(block: re.Match[str]) -> str:
        return "\n".join(["import torch", *sorted([*block[1].splitlines(), *wiring.imports]), ""])

    return re.sub(r"^import torch\n((?:from .*\n)*)", merged, code, count=1, flags=re.MULTILINE) + "\n\n" + snippet


def _snippet(wiring: _Wiring, plan: Plan) -> str:
    run = plan.run
    accumulates, epochs = run.accumulation > 1, bool(run.steps_per_epoch)
    traits = {
        "accumulates": accumulates,
        "epochs": epochs,
        "batch": bool(run.batch_size),
        "drop_last": run.drop_last,
        "drops": accumulates and epochs and run.drop_last,  # an epoch's last, incomplete update
        "keeps": accumulates and epochs and not run.drop_last,
    }
    lines = []
    for line in (_CHECK_EPOCH * epochs + wiring.template).splitlines():
        text, _, conditions = line.partition("  #? ")
        if all(traits[each.lstrip("!")] != each.startswith("!") for each in conditions.split()):
            lines.append(text)
    body = "\n".join(lines).replace("USAGE", _usage(wiring, plan))
    values: dict[str, Any] = {
        "RUN_UPDATES": run.total_steps,
        "UPDATES_PER_EPOCH": run.steps_per_epoch,
        "DEVICE_BATCH_SIZE": run.batch_size,
        "ACCUMULATION": run.accumulation,
    }
    return "".join(f"{name} = {written(value)}\n" for name, value in values.items() if name in body) + f"\n{body}\n"


def _usage(wiring: _Wiring, plan: Plan) -> str:
    """What the plan asks of the caller."""
    run, sentences = plan.run, []
    if bases := base_arguments(plan):
        sentences.append(f"Make the optimizer with {bases}.")
    if plan.groups:
        sentences.append('Give it a parameter group for each key of group_rates(0), with that key as its "name".')
    if run.batch_size:
        devices = f"on each of {run.devices:,} devices" if run.devices > 1 else "on one device"
        sentences.append(f"The run is planned for batches of {run.batch_size:,} {devices}.")
    if run.batch_changes:
        steps = ", ".join(written(stage.step) for stage in clock_of(run).stages[1:])
        change = "grows steadily until" if run.batch_ramp else "changes at"
        sentences.append(f"Your loader has to follow the batch size, which {change} these updates: {steps}.")
    if plan.curves.keys() - DRIVEN:
        sentences.append(f"The step for the curves that you apply yourself is {wiring.step}.")
    return textwrap.fill(
        " ".join(sentences) or "Any rate will do.", WIDTH, initial_indent="    ", subsequent_indent="    "
    )
