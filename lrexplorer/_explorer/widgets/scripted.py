"""The base of the widgets that have a script of their own."""

import uuid

import anywidget
import traitlets


class Scripted(anywidget.AnyWidget):
    """It tells its script the id of its model, which `keepHearing` in hearing.js needs."""

    own_id = traitlets.Unicode().tag(sync=True)

    def __init__(self, **traits: object) -> None:
        own_id = uuid.uuid4().hex
        super().__init__(model_id=own_id, own_id=own_id, **traits)
