"""A serialized Keras schedule, alone or inside an optimizer's or a model's config."""

from ..._model.plan import Plan
from ..._model.policy import policies
from ._config import Config, Trainer
from ._lengths import optional_run

_CLASSES = [name.partition(".")[2] for name in policies() if name.startswith("keras.")]
_PLACES = ["compile_config.optimizer.config.learning_rate.", "config.learning_rate.", "learning_rate."]


def read(config: Config) -> Plan:
    place = next((place for place in _PLACES if f"{place}class_name" in config.values), "")
    policy = "keras." + config.choice(f"{place}class_name", among=_CLASSES)
    config.ignore(*(place + key for key in ("module", "registered_name", "config.name")))
    run = optional_run(config)
    return Plan(run, lr=config.schedule(policy, **config.parameters(policy, f"{place}config.")))


_MARKS = [f"class_name config.{key}" for key in ("initial_learning_rate", "boundaries")]
TRAINER = Trainer("Keras", [*_MARKS, *(f"{place}class_name" for place in _PLACES)], read)
