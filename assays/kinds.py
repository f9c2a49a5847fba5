"""Every kind of assay. A new one needs a folder of its own and a line in `_ASSAYS`."""

import operator
from functools import reduce
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from assays.command.config import CommandConfig
from assays.harbor.config import HarborConfig
from assays.inspect_task.config import InspectConfig
from assays.prompt.config import PromptConfig
from assays.protocol import Assay, AssayConfig, Site
from assays.python.config import PythonConfig
from assays.tau2.config import Tau2Config

_ASSAYS: dict[type[AssayConfig], str] = {
    CommandConfig: "assays.command.assay:CommandAssay",
    PythonConfig: "assays.python.assay:PythonAssay",
    PromptConfig: "assays.prompt.assay:PromptAssay",
    InspectConfig: "assays.inspect_task.assay:InspectAssay",
    Tau2Config: "assays.tau2.assay:Tau2Assay",
    HarborConfig: "assays.harbor.assay:HarborAssay",
}
"""The assays are named, not imported, so that reading a campaign file loads no benchmark."""

if TYPE_CHECKING:
    AnyAssay = AssayConfig
else:
    AnyAssay = Annotated[reduce(operator.or_, _ASSAYS), Field(discriminator="kind")]


def build(config: AssayConfig, site: Site) -> Assay:
    config.import_libraries()
    assay: Assay = resolve_name(_ASSAYS[type(config)])(config, site)
    return assay
