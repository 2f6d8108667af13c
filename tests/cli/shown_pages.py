"""A page that Lanner wrote, in Chromium at a laptop's size."""

import json
from contextlib import closing, contextmanager
from tempfile import TemporaryDirectory

import chromium
import pytest

chromium.KEY_CODES["ArrowLeft"] = 37


class ShownPage(chromium.Tab):
    def visit(self, address):
        super().visit(address)
        self.wait_for("!document.querySelector('[data-widget=audit]') || document.querySelector('.progress')")

    def each(self, selector, expression="one.textContent"):
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map((one) => {expression})")

    def rows(self, selector):
        return self.each(f"{selector} tr", "[...one.cells].map((cell) => cell.textContent)")

    def legible(self, selector):
        """The captions that can be seen, once they have been placed."""
        self.value("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        return self.each(f"{selector} .caption[style*=visible]")


@contextmanager
def shown(file):
    if not chromium.PROGRAM:
        pytest.skip("there is no Chromium")
    with TemporaryDirectory(ignore_cleanup_errors=True) as profile, closing(chromium.Chromium(profile)) as browser:
        page = ShownPage(browser)
        page.visit(file.as_uri())
        yield page
        assert not page.problems
