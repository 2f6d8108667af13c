"""Lanner's web pages, as a notebook shows them."""

import html
from pathlib import Path
from typing import Any

from ._arguments import checked
from ._display import in_notebook
from ._errors import RefusedError
from ._options import PathLike
from ._reports import TrainReport, path_of


class Page:
    """One of Lanner's web pages, which a notebook shows in its cell."""

    def __init__(self, file: Path) -> None:
        self.file = file

    def __repr__(self) -> str:
        return f"Page({str(self.file)!r})"

    def _repr_html_(self) -> str:
        page = html.escape(self.file.read_text(encoding="utf-8"))
        return f'<iframe sandbox="allow-scripts allow-downloads" width="100%" height="700" srcdoc="{page}"></iframe>'


@checked()
def report(run: PathLike | TrainReport) -> Page:
    """The report in a run's folder, or the page of an audit or a comparison, for a notebook to show."""
    folder = Path(path_of(run))
    for file in folder, folder / "report.html", folder / "audit.html":
        if file.suffix == ".html" and file.is_file():
            return Page(file.absolute())
    raise RefusedError(f"{folder} has no report: give the folder that `train` or `audit` wrote, or an HTML file")


class ShownReport(dict[str, Any]):
    """A document, which a notebook shows as its page."""

    page: Page

    def _repr_html_(self) -> str | None:
        return self.page._repr_html_() if self.page.file.is_file() else None


def shown_as(document: dict[str, Any], file: Path) -> Any:
    """Elsewhere it stays a plain dict, which is all that some serialisers take."""
    if not in_notebook():
        return document
    shown = ShownReport(document)
    shown.page = Page(file.absolute())
    return shown
