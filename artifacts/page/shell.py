"""One offline HTML page. Its own policy forbids every request, and every script but the one that it names.

A report's template extends `base.html` and may import `parts.html`.
Every value is escaped, and null is a dash.
"""

import base64
import gzip
import hashlib
from importlib.resources import files
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from artifacts.console import DASH, figure, printable
from artifacts.page.figures import clipped, counted, percent, points, signed


def render(package: str, template: str, script: str | None = None, bulk: bytes = b"", **context: Any) -> str:
    """Fill a template from the `templates` folder of `package`.

    `script` is a file there, taken as it is. It finds `bulk` in the element of that id, in gzip and Base64.
    """
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("artifacts.page")]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        each.__name__: each for each in (clipped, counted, figure, percent, points, signed)
    }
    environment.tests["changed"] = _is_changed
    code = files(package).joinpath("templates", script).read_text(encoding="utf-8") if script else ""
    packed = base64.b64encode(gzip.compress(bulk, 6, mtime=0)).decode() if bulk else ""
    allowed = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    return environment.get_template(template).render(
        context, script=Markup(code), script_hash=allowed, bulk=Markup(packed)
    )


def _is_changed(line: str) -> bool:
    """Of a line of a diff, as opposed to its headers and context."""
    return line.startswith(("+", "-")) and not line.startswith(("+++ b/", "--- a/", "+++ /dev/", "--- /dev/"))


def _shown(value: Any) -> Any:
    if value is None:
        return DASH
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
