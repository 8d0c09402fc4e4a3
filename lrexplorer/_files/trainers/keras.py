"""A serialized Keras schedule, alone or inside an optimizer's or a model's config."""

from ..._model.plan import Plan
from ..._model.policy import policies
from ._config import Config
from ._keys import Key, one_of
from ._lengths import optional_run
from ._parameters import exclusive, make, parameter_keys, parameters
from ._trainer import Trainer, marked_by

CLASS = Key("class_name", one_of(*(name.partition(".")[2] for name in policies() if name.startswith("keras."))))
_PLACES = ["compile_config.optimizer.config.learning_rate.", "config.learning_rate.", "learning_rate."]


def read(config: Config) -> Plan:
    place = next((place for place in _PLACES if config.files.has(f"{place}class_name")), "")
    policy = "keras." + config[CLASS.under(place)]
    config.accept(*(place + key for key in ("module", "registered_name", "config.name")))
    run = optional_run(config)
    keys = exclusive(parameter_keys(policy, f"{place}config."))
    return Plan(run, lr=make(policy, **parameters(config, policy, keys)))


_MARKS = [f"class_name config.{key}" for key in ("initial_learning_rate", "boundaries")]
_MARKS += [f"{place}class_name" for place in _PLACES]
TRAINER = Trainer("Keras", marked_by(*_MARKS), read, harmless="config.layers.* *steps_per_execution")
