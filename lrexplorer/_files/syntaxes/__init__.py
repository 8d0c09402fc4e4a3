"""Text as settings. A syntax knows no trainer, and executes nothing."""

from collections.abc import Iterator, Mapping

from ..._errors import ScheduleError
from ..document import Document
from ..settings import Parsed, Section, Setting


def parse(document: Document) -> Parsed:
    """The settings in a document, whatever its syntax."""
    from ..configs import parse as parse_data

    data = parse_data(document)
    if not isinstance(data, dict):
        raise ScheduleError(f"{document.name} is not a config: it has no keys and values.")
    return Parsed(document.name, "YAML", (Section(tuple(_settings(document.name, (), data))),))


def _settings(file: str, path: tuple[str, ...], data: Mapping[object, object]) -> Iterator[Setting]:
    for key, value in data.items():
        if isinstance(value, Mapping):
            yield from _settings(file, (*path, str(key)), value)
        else:
            yield Setting((*path, str(key)), value, file)  # type: ignore[arg-type]
