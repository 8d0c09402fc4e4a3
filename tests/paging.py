"""What the page would say to an explorer, and what it would be shown, with no browser."""


def tell(ui, kind, buffers=(), **fields):
    ui._screen._handle_custom_msg({"kind": kind, **fields}, list(buffers))


def handles_of(ui):
    """Each has a "name", an "x" and a "y"."""
    return ui._screen.frame["handles"]


def drag(ui, name, x=None, y=None, gesture=1, grain=3e-6):
    index = next(index for index, each in enumerate(handles_of(ui)) if name in each["name"])
    tell(ui, "drag", gesture=gesture, index=index, x=x, y=y, grain=grain)


def zoom(ui, start, end):
    tell(ui, "zoom", range=[start, end])


def drop(ui, **files):
    tell(ui, "files", [text.encode() for text in files.values()], names=list(files))


def act(ui, command, index):
    """A click on a button in the HTML under the plot."""
    tell(ui, command, index=index)


def said_by_screen(ui, *parts):
    """The HTML of the facts, the findings and the loss; or of the parts that are named, such as "code"."""
    return " ".join(ui._screen.frame[part] for part in parts or ("facts", "findings", "loss"))
